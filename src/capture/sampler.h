// A sampler opens the sampling events on threads or on CPUs, with as much as this kernel and this
// user's privileges allow. Features are found by trying them, never from a version number.
#pragma once

#include "base/map.h"
#include "capture/bpf_walker.h"
#include "capture/event_kinds.h"
#include "capture/rings.h"

enum unwind_mode { UNWIND_AUTO, UNWIND_BPF, UNWIND_DWARF, UNWIND_FRAME_POINTERS };

static const char *const unwind_mode_names[] = {"auto", "bpf", "dwarf", "fp"};

// The samples of context switches come from an event after the user's, with this number.
enum { SWITCH_EVENT = 255, MOST_EVENTS = 8, LARGEST_STACK_COPY = 65528 };

struct sampling_options {
    const struct event_kind *events[MOST_EVENTS];
    size_t event_count;
    uint64_t frequency;
    uint64_t period; // if not 0, used in place of the frequency
    enum unwind_mode unwind;
    uint32_t stack_copy_size; // 0 for the most that the rings have room for
    bool no_deferred_chains;
    bool is_cpu_wide;
    bool counts_waits; // the first event is then a clock
};

struct sampler {
    struct sampling_options options; // as granted, so never UNWIND_AUTO
    bool sees_kernel, defers_chains, counts_lost, has_build_ids;
    struct rings rings;
    struct bpf_walker walker;
    struct error why_not_bpf; // if `auto` had to do without
    VEC(int) fds;
    struct map event_by_id; // index + 1
};

// In nanoseconds, if the first event is a clock.
uint64_t sampling_period(const struct sampling_options *options);
// The size of each CPU's ring, where locked memory is not short.
size_t sampler_wanted_ring_size(const struct sampling_options *options);
bool sampler_init(struct sampler *sampler, const struct sampling_options *options,
                  struct error *error);
void sampler_deinit(struct sampler *sampler);
// Samples a process, and all that it starts, from its next exec.
bool sampler_follow_launch(struct sampler *sampler, pid_t pid, struct error *error);
// Samples every thread of a running process, and all that they start, from sampler_start().
bool sampler_follow_running(struct sampler *sampler, pid_t pid, struct error *error);
// Samples whatever runs in a cgroup or below it, from sampler_start(). `name` is for errors.
bool sampler_follow_cgroup(struct sampler *sampler, int cgroup_fd, const char *name,
                           struct error *error);
// Samples whatever runs at all, from sampler_start().
bool sampler_follow_machine(struct sampler *sampler, struct error *error);
// Call now and then. Returns the BPF walker's tables once it has begun to run.
struct bpf_tables *sampler_poll_walker(struct sampler *sampler, bool sees_vm_stack);
// One that is online now and has no events, or -1.
int sampler_find_missed_cpu(const struct sampler *sampler);
void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
struct sampler_totals {
    uint64_t first_event_count; // sampled or not
    uint64_t lost; // includes the last records, which no event reports; 0 on older kernels
};

struct sampler_totals sampler_read_totals(const struct sampler *sampler);
