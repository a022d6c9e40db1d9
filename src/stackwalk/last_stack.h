// A thread's next stack is likely to share most of its last one, which is kept here.
//
// Where the BPF walker sends the same outer frames again, its VM frames included, they need not be
// checked or named again, for as long as nothing has been learned about the process.
#pragma once

#include "stackwalk/site.h"

// Rows in the profile.
struct last_row {
    uint32_t frame, stack;
};

// One of the BPF walker's native frames.
struct last_frame {
    const struct site *site;
    size_t bytes_left;
    size_t row_count; // for this frame and all its callers, as is the next
    uint64_t holds_until;
};

// All zeros is an empty one.
struct last_stack {
    VEC(struct last_row) rows; // outermost first, as are the next
    VEC(struct last_frame) frames;
    struct buffer bytes; // as the BPF walker sent them; empty unless they are those of `frames`
    uint64_t knowledge;  // what was known of the process, as a number that only grows
    uint64_t time;       // of the sample in hand
    size_t shared_bytes; // at the end of that sample's frames
};

void last_stack_deinit(struct last_stack *last);

// For each of the BPF walker's samples, these are called in this order. A copied stack uses only
// those that intern and keep.
void last_stack_compare(struct last_stack *last, const struct process *process,
                        struct span bpf_frames, uint64_t time);
// How many of the last stack's frames, from the outermost, are those from this one on. Or 0.
size_t last_stack_find_shared(const struct last_stack *last, size_t bytes_left,
                              const struct site *site);
// Forgets the frames after the first `shared_count`, and returns how many rows those have.
size_t last_stack_rewind(struct last_stack *last, size_t shared_count);
// Makes `frame` the row at `depth`, after its callers, and returns its stack.
uint32_t last_stack_intern(struct last_stack *last, struct profile *profile, size_t depth,
                           uint32_t frame);
// After the rows of a walked frame, of which there are then `row_count` in all.
void last_stack_add_frame(struct last_stack *last, const struct walked_frame *walked,
                          size_t row_count);
// `bpf_frames` is empty for a stack that cannot be shared.
void last_stack_keep(struct last_stack *last, struct span bpf_frames);
