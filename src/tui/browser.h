// Browses a profile in the terminal: its functions, and each one's code, callers and callees.
#pragma once

#include "views/selection.h"
#include "views/source_text.h"

enum { BROWSER_RECENT_SECONDS = 10 };

struct browser_source {
    const struct profile *profile;
    struct filter filter; // its lists are borrowed
    struct source_library *sources;
    // For a profile that grows. Replaces what `profile` points to, and says if there was news.
    bool (*refresh)(struct browser_source *source);
    bool has_ended;
};

bool browser_check_terminal(struct error *error);
// Returns when the user leaves.
bool browser_run(struct browser_source *source, struct error *error);
