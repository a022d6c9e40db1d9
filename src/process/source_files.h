// These functions note the state of each source file that the profile's lines refer to, so that a
// view can tell when it has changed. They embed the text too, if asked to.
#pragma once

#include "profile/profile.h"
#include "target/credentials.h"

struct source_files {
    struct profile *profile;
    bool embeds, follows_maps;
    const struct credentials *own; // the recorder's
    struct map seen;               // by path
};

static inline bool source_files_is_new(const struct source_files *files, string_id path)
{
    return path && !map_get(&files->seen, path);
}

// The file is looked for in a target's root, and read only if that target could read it.
void source_files_note(struct source_files *files, int root_fd,
                       const struct credentials *credentials, string_id path);
// The same, for a file whose text is known.
void source_files_note_text(struct source_files *files, struct span path, struct span text);
