// These functions read the agent's samples from the ring that agent_protocol.h describes.
#pragma once

#include "runtimes/hotspot/agent_protocol.h"
#include "target/target.h"

struct sent_method {
    char *name, *file;
    uint32_t handle; // the sink's, or 0
    bool is_part_of_locks;
};

// All zeros is one that has found no ring yet.
struct agent_samples {
    bool is_open, is_damaged;
    int fd;
    struct agent_ring_header header;
    uint64_t dropped_before;         // in earlier profiles of a series
    VEC(struct sent_method) methods; // by number
    VEC(struct sampled_frame) frames;
};

// Takes the process's ring, if it has one with these events that no recorder has had.
bool agent_samples_open(struct agent_samples *samples, const struct target *target,
                        vm_event_set events);
void agent_samples_deinit(struct agent_samples *samples);
void agent_samples_take(struct agent_samples *samples, struct sample_sink *sink);
// For the above. Returns how many of the bytes it has used.
size_t agent_samples_parse(struct agent_samples *samples, struct span bytes,
                           struct sample_sink *sink);
void agent_samples_start_over(struct agent_samples *samples);
