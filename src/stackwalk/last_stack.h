// A thread's last stack, most of which its next is likely to share.
//
// The outer words that the BPF walker sends again need not be checked or named again, for as long
// as nothing has been learned about the process.
#pragma once

#include "stackwalk/sites.h"

struct last_frame {
    uint32_t frame, stack; // rows in the profile
    const struct site *site;
    size_t bytes_left;
    uint64_t holds_until; // for this frame and all its callers
};

// All zeros is an empty one.
struct last_stack {
    VEC(struct last_frame) frames; // outermost first
    struct buffer words;           // empty unless they are those of `frames`
    uint64_t knowledge;            // what was known of the process, as a number that only grows
    uint64_t time;                 // of the sample in hand
    size_t shared_bytes;           // at the end of its words
};

void last_stack_deinit(struct last_stack *last);
// For each walked sample, these four are called in this order.
void last_stack_compare(struct last_stack *last, const struct process *process, struct span words,
                        uint64_t time);
// How many of the last stack's frames, from the outermost, are those from this one on. Or 0.
size_t last_stack_find_shared(const struct last_stack *last, size_t bytes_left,
                              const struct site *site);
// profile_stack(), remembered. Other samples use just this, after keeping no words.
uint32_t last_stack_intern(struct last_stack *last, struct profile *profile, size_t depth,
                           uint32_t caller, uint32_t frame, const struct walked_frame *walked,
                           uint64_t time);
void last_stack_keep(struct last_stack *last, struct span words, bool is_complete);
