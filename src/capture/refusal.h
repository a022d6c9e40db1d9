// These functions explain why the kernel refused perf_event_open, and what to do about it.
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
// For events on whole CPUs, where those on the recorder itself do open. `cgroup` may be NULL.
bool refusal_explain_cpu_wide(int number, const char *cgroup, struct error *error);
// For a process whose threads take more descriptors than there are.
bool refusal_explain_thread_count(pid_t pid, size_t thread_count, size_t descriptor_count,
                                  struct error *error);
