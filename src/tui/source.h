// A browser source gives the browser its profile, which may still be growing.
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
