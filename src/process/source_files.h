// Notes the state of each source file that the profile's lines refer to, so that a view can tell
// when it has changed, and embeds the text if asked to.
#pragma once

#include "profile/profile.h"
#include "target/target.h"

struct source_files {
    bool embeds;
    struct map seen; // by path
};

// The file is looked for in the target's root, and read only if the target's user could read it.
void source_files_note(struct source_files *files, struct profile *profile,
                       const struct target *target, string_id path);
