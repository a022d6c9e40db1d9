// Explains why the kernel refused perf_event_open, and what to do about it.
#pragma once

#include "capture/event_kinds.h"

#include <sys/types.h>

#define SYSCTL_PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define SYSCTL_MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"

// What the explanation depends on, apart from the request.
struct refusal_setting {
    long paranoid;
    bool has_seccomp_filter;
};

struct refusal_setting refusal_read_setting(void);
// `task` is 0 where the recorder tried the event on itself, and `kind` is NULL where it tried no
// particular one. Returns false.
bool refusal_explain(int number, const struct event_kind *kind, pid_t task,
                     struct refusal_setting setting, struct error *error);
