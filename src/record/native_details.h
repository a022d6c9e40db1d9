// Adds the lines, inlined calls and machine code of native functions to the profile.
//
// This runs once, after sampling: reading a large program's DWARF takes seconds and would compete
// with the target. The files have been held open since they were mapped.
#pragma once

#include "record/binaries.h"
#include "record/source_files.h"

struct native_details_options {
    bool skips_debug_info;
    // How many of the samples passed through each code, by row. A function that was never the
    // innermost gets a listing only if many did.
    const struct map *passes;
    uint64_t sample_count;
};

void native_details_add(struct profile *profile, struct binaries *binaries,
                        struct source_files *sources, const struct native_details_options *options);
