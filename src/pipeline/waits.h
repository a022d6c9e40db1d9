// A wait is a thread's time off the CPU. It is counted in the same periods as time on it, and
// charged to the stack where the thread stopped.
//
// With privileges, the kernel samples each context switch. Without, it only tells of them, and the
// stack of a thread that is found blocked is read through /proc. Either is unwound only if a period
// ends during that wait.
#pragma once

#include "stackwalk/stacks.h"

// All zeros is a thread that is running.
struct wait {
    uint64_t counted_until; // or 0 while the thread runs
    uint64_t carried;       // time off the CPU that has not made up a period yet
    bool is_preempted, was_probed;

    bool has_sample;
    uint64_t sampled_at, probed_until; // a probe holds only if the wait outlasted it
    struct event_sample sample;        // its spans point into `bytes`
    struct buffer bytes;
    uint32_t stack; // once it is resolved, or 0
    uint8_t end;
};

// Whose wait it is.
struct waiting_thread {
    struct stacks *stacks;
    struct process *process;
    uint32_t row, tid;
    uint64_t period;
};

void wait_deinit(struct wait *wait);
// The sample of a switch comes just before its record.
void wait_hold_sample(struct wait *wait, const struct event_sample *sample, uint64_t time);
void wait_begin(struct wait *wait, uint64_t time, bool is_preempted);
// Counts the wait up to `time`, at which the thread was still off the CPU.
void wait_count(struct wait *wait, const struct waiting_thread *waiter, uint64_t time);
// Without counting more.
void wait_end(struct wait *wait);
// Looks for the stack of a wait that has none, if it has lasted long enough to count.
void wait_probe(struct wait *wait, const struct waiting_thread *waiter, uint64_t horizon);
// For a thread that no switch has told of: begins a wait if it is blocked.
void wait_adopt(struct wait *wait, const struct waiting_thread *waiter);
