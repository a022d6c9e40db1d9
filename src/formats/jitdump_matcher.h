// A matcher ties a jitdump's debug and unwinding records to their LOADs. JITLink writes all of an
// object's before its first LOAD, so they are matched by address wherever they have one.
#pragma once

#include "base/map.h"
#include "formats/jitdump_lines.h"

// Offsets of the records that describe one function, or 0.
struct jitdump_function {
    uint64_t load, debug_info, unwinding_info;
};

// All zeros is a new one.
struct jitdump_matcher {
    struct map debug_by_address, unwinding_by_address;
    uint64_t next_unwinding;
    struct shift_counts shift_counts;
};

void jitdump_matcher_deinit(struct jitdump_matcher *matcher);
// Takes any record, and remembers those that wait for a LOAD.
void jitdump_matcher_note(struct jitdump_matcher *matcher, const struct jitdump_record *record,
                          uint64_t offset);
struct jitdump_function jitdump_matcher_take(struct jitdump_matcher *matcher,
                                             const struct jitdump_load *load, uint64_t offset);
