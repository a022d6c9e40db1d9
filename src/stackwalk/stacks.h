// Turns sample events into the profile's samples: walks the stack, names it and interns it.
// Some samples have to wait first, for their deferred call chain or for a JIT's unwind data.
#pragma once

#include "stackwalk/bpf_rows.h"
#include "stackwalk/details.h"
#include "stackwalk/kernel_frames.h"
#include "stackwalk/last_stack.h"

struct waiting_sample {
    struct process *process;
    struct profile_sample row;
    struct event_sample sample; // its spans point into `bytes`
    char *bytes;
};

typedef VEC(struct waiting_sample) waiting_samples;

struct thread_stacks {
    waiting_samples awaiting_chain;
    struct last_stack last;
};

struct stacks {
    struct profile *profile;
    size_t chain_limit; // the kernel's, on a chain that is not deferred
    uint64_t sample_count, copy_count;
    sample_counts samples_by_stack; // as far as the last that has any

    struct kernel_frames kernel;
    struct bpf_rows rows;
    struct walk walk;
    uint32_t gap_frame;
    waiting_samples awaiting_rules;
    size_t awaiting_rules_size;
};

void stacks_deinit(struct stacks *stacks);
// `row` is complete but for its stack and end.
void stacks_add(struct stacks *stacks, struct process *process, struct profile_sample row,
                const struct event_sample *sample, struct thread_stacks *thread);
// The two halves of that, for a sample that may count several times or never. It does not wait.
void stacks_resolve(struct stacks *stacks, struct process *process,
                    const struct event_sample *sample, struct profile_sample *row);
void stacks_push(struct stacks *stacks, struct profile_sample row);
void stacks_add_deferred_chain(struct stacks *stacks, const struct event_sample *chain,
                               waiting_samples *awaiting_chain);
// Adds the samples that await a chain with their kernel frames only, and frees `thread`'s contents.
void stacks_end_thread(struct stacks *stacks, struct thread_stacks *thread, enum walk_end end);
// Walks again, for the last time, the samples up to `time` that have been waiting for unwind data.
void stacks_retry(struct stacks *stacks, uint64_t time);
