// What the user can choose about the code and source that a profile holds.
#pragma once

#include <stdbool.h>

struct detail_options {
    const char *debug_directory;
    bool skips_debug_info, keeps_all_code, embeds_source;
    bool is_live; // native code's are added at every write, and not only at the end
};
