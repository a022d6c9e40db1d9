// A finder holds all that examining a site needs, for one sample: the process, the time, and a way
// to read the code.
#pragma once

#include "stackwalk/process_sites.h"

struct site_finder {
    struct site_resolver resolver;
    struct code_reader reader; // of the code in and around `examined`
    struct profile *profile;
    struct process_sites *sites;
    struct process *process;
    uint64_t time;
    const struct site *examined;
    bool met_unannounced_code;
};

static inline struct site *site_finder_find(struct site_finder *finder, uint64_t pc,
                                            bool is_return_address)
{
    return site_of(finder->resolver.find(&finder->resolver, pc, is_return_address));
}

// A finder's `reader`.
bool site_finder_read_code(struct code_reader *reader, uint64_t address, size_t size,
                           struct buffer *bytes);
// The site's rule from following the code of a function that starts at `start`. NULL if that shows
// nothing, or there is no function.
const struct frame_rule *site_finder_trace(struct site_finder *finder, const struct site *site,
                                           struct jit_function *function, uint64_t start);
struct code_snapshot site_finder_take_snapshot(struct site_finder *finder, const struct site *site);
