// These options are what the user can choose about the code and source that a profile holds.
#pragma once

#include "base/memory.h"

#include <stdint.h>

struct detail_options {
    const char *debug_directory;
    bool skips_debug_info, skips_source_maps, keeps_all_code, embeds_source;
    bool is_live; // native code's are added at every write, and not only at the end
};

// By stack. These decide whose machine code is kept.
typedef VEC(uint32_t) sample_counts;
