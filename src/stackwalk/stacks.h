// These functions turn sample events into the profile's samples: they walk the stack, name it and
// intern it. Some samples have to wait first, for their deferred call chain or for a JIT's unwind
// data. The pipeline reaches the rest of this folder through them.
#pragma once

#include "stackwalk/details.h"
#include "stackwalk/kernel_frames.h"
#include "stackwalk/last_stack.h"
#include "stackwalk/late_stack.h"
#include "stackwalk/vm_frames.h"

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
    struct profile_sample last_row; // of the first event, in this profile; or zeros
    struct buffer vm_stack;         // for the copy that follows a hint
    uint64_t hinted_at;
};

struct stacks {
    struct profile *profile;
    size_t chain_limit; // the kernel's, on a chain that is not deferred
    bool keeps_all_code;
    uint64_t sample_count, copy_count;
    bool has_incomplete_stack;
    sample_counts samples_by_stack; // as far as the last that has any

    struct kernel_frames kernel;
    struct bpf_store bpf;
    struct map sites; // of each process, by its address
    struct walk walk;
    frame_rows frames; // of one walked frame
    uint32_t gap_frame;
    waiting_samples awaiting_rules;
    size_t awaiting_rules_size;
    struct late_reader *late_reader;
    // When a VM's own stack last had to be read after its sample, when one last had a new function,
    // which may soon be freed, and when one was last sampled.
    uint64_t read_late_at, vm_news_at, vm_sampled_at;
};

void stacks_deinit(struct stacks *stacks);
// These two let go of all that refers to a profile: before it is written, and after. No sample may
// be waiting for rules, and no thread may have a last stack.
void stacks_forget_sites(struct stacks *stacks);
void stacks_start_over(struct stacks *stacks);
// NULL until one of its stacks has been walked.
struct process_sites *stacks_sites_of(const struct stacks *stacks, const struct process *process);
// The same, but never NULL.
struct process_sites *stacks_need_sites(struct stacks *stacks, struct process *process);
// Tells the BPF walker what has changed in the process.
void stacks_update_bpf(struct stacks *stacks, const struct process *process);
void stacks_take_hint(struct stacks *stacks, struct process *process, const struct event *hint,
                      struct thread_stacks *thread);
// Gives a sample that the BPF walker has not walked the frames of a VM's own stack, if they can
// still be had. They are `thread`'s until its next sample.
void stacks_add_vm_stack(struct stacks *stacks, struct process *process, struct event *sample,
                         struct thread_stacks *thread);
// Corrects frames whose names have arrived late.
void stacks_rename(struct stacks *stacks, const struct process *process);
void stacks_split_unannounced(struct stacks *stacks, const struct process *process);
// Call when it has ended, and before it is destroyed.
void stacks_end_process(struct stacks *stacks, const struct process *process);
void stacks_forget_process(struct stacks *stacks, const struct process *process);

// `row` is complete but for its stack and end.
void stacks_add(struct stacks *stacks, struct process *process, struct profile_sample row,
                const struct event_sample *sample, struct thread_stacks *thread);
// The two halves of that, for a sample that may count several times or never. It does not wait.
void stacks_resolve(struct stacks *stacks, struct process *process,
                    const struct event_sample *sample, struct profile_sample *row);
void stacks_push(struct stacks *stacks, struct profile_sample row);
void stacks_add_deferred_chain(struct stacks *stacks, const struct event_sample *chain,
                               struct thread_stacks *thread);
// Adds the samples that await a chain with their kernel frames only, and frees `thread`'s contents.
void stacks_end_thread(struct stacks *stacks, struct thread_stacks *thread, enum walk_end end);
// Walks again, for the last time, the samples up to `time` that have been waiting for unwind data.
void stacks_retry(struct stacks *stacks, uint64_t time);
