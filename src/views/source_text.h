// A source library gives the text of source files, from the profile if it was embedded and from
// this machine otherwise.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"
#include "views/source_archives.h"

// Paths that begin with `from` are looked for under `to`.
struct path_mapping {
    struct span from, to;
};

enum source_state { SOURCE_SAME, SOURCE_CHANGED, SOURCE_MISSING };

struct source_text {
    string_id recorded_path;
    enum source_state state;
    struct buffer path, contents;
    VEC(struct span) lines;
};

struct source_library {
    const struct profile *profile;
    VEC(struct path_mapping) mappings;
    VEC(struct source_text *) files; // those asked for so far
    struct source_archives archives;
};

void source_library_deinit(struct source_library *library);
// For when the profile has been replaced. The mappings stay.
void source_library_forget(struct source_library *library);
const struct source_text *source_library_get(struct source_library *library, string_id path);
// Replaces `text` with a line, its tabs expanded. False if there is no such line.
bool source_text_line(const struct source_text *file, uint32_t number, struct buffer *text);
