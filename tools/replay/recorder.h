// A recorder here is the product's own pipeline, fed one sample at a time by hand. It can walk that
// sample as a copy, or with the BPF walker compiled as ordinary C.
#pragma once

#include "pipeline/pipeline.h"

// It must not be moved.
struct recorder {
    struct profile profile;
    struct pipeline pipeline;
    struct bpf_tables *tables; // NULL until the BPF walker is first used
    struct bpf_walk *walk;
};

// One thread at one instruction.
struct thread_state {
    uint32_t pid, tid;
    struct registers registers;
    struct span stack; // from the stack pointer up
};

void recorder_init(struct recorder *recorder);
void recorder_deinit(struct recorder *recorder);
struct profile_sample recorder_walk_copy(struct recorder *recorder,
                                         const struct thread_state *state);
// Returns whether it got by without a copy. Either way, `*sample` is what the recorder made of it.
bool recorder_walk_in_bpf(struct recorder *recorder, const struct thread_state *state,
                          struct profile_sample *sample);

// Appends a line for each frame, the innermost first. `with_places` adds inlined calls, and the
// file and line of each frame that has them.
void recorder_describe_stack(struct recorder *recorder, struct profile_sample sample,
                             bool with_places, struct buffer *text);
// "complete", "truncated" or "broken".
const char *recorder_describe_end(struct profile_sample sample);
// Appends all that the recorder concluded about each address, as bytes that can be compared.
void recorder_describe_sites(const struct recorder *recorder, uint32_t pid, struct buffer *bytes);
