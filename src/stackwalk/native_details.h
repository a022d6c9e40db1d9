// This function adds the lines, inlined calls and machine code of native functions to the profile.
//
// This usually runs once, at the profile's end: reading a large program's DWARF takes seconds and
// would compete with the target. A further call adds what is new. The files have been held open
// since they were mapped.
#pragma once

#include "process/binaries.h"
#include "process/source_files.h"
#include "stackwalk/details.h"

void native_details_add(struct profile *profile, struct binaries *binaries,
                        struct source_files *sources, const sample_counts *samples_by_stack,
                        const struct detail_options *options);
