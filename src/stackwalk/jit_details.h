// These functions add a JIT function's lines and machine code to the profile, when a frame first
// needs them. A large program compiles thousands of functions that are sampled once or twice, and
// their machine code would be most of the profile. So that is put off until they prove to be warm.
#pragma once

#include "stackwalk/process_sites.h"

// A function as it is, or was, at one site.
struct sampled_function {
    const struct site *site;
    struct jit_function *function;
    uint64_t start, time;
    bool is_current; // nothing has been announced in its place since
    const struct code_snapshot
        *snapshot;       // what was there when it ran, if that was before it had a name
    bool counts_samples; // its frames have its name from the start, so they show whether it is warm
};

void jit_details_add(struct profile *profile, struct process_sites *sites,
                     const struct sampled_function *sampled);
// The lines alone, for a function that no frame may ever need.
void jit_details_add_lines(struct profile *profile, struct process *process,
                           struct jit_function *function);
// Call for each of the process's samples.
void jit_details_count_sample(struct profile *profile, struct process_sites *sites,
                              const struct profile_sample *sample);
// Copies the pages around code that has no name yet, since it may get one only at exit.
void jit_details_keep_pages(struct process_sites *sites, uint64_t pc,
                            const struct code_snapshot *snapshot);
// Replaces `bytes` with as much as those copies hold, and says whether that is all.
bool jit_details_read_kept(const struct process_sites *sites, uint64_t address, size_t size,
                           struct buffer *bytes);
// Gives a code its listing from those copies.
void jit_details_list_kept(struct profile *profile, struct process_sites *sites, uint32_t code);
