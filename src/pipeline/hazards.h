// Some switches make a runtime fail, or complain, where it would have run well. A command inherits
// the recorder's mounts, limits and policies, so much of that can be seen before it starts.
#pragma once

#include "runtimes/common/command.h"

// Each is a clause that says what is in the way, or NULL.
struct hazards {
    const char *to_tmp, *to_writable_code;
};

// If `is_requested`, only what is certain counts.
struct hazards hazards_find(const struct command *command, bool is_requested);
