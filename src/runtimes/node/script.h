// A script is what the reader keeps of one source text that V8 has compiled: enough to turn a
// position in it into a file, a line and a class.
#pragma once

#include "formats/source_map.h"
#include "runtimes/node/classes.h"

struct line_start {
    uint32_t position;
};

struct script_method {
    uint32_t position;
    uint32_t class_name; // an id in `class_names`
};

// All zeros is an empty one.
struct script {
    struct buffer path; // or whatever else it is called; empty for code that was evaluated
    uint32_t id;
    uint64_t found_at;
    int32_t line_offset, column_offset;
    VEC(struct line_start) lines; // empty if the text could not be read
    VEC(struct script_method) methods;
    struct interner class_names;

    // These are empty unless it has a source map that fits it. Its URLs have become paths.
    struct source_map map;
    utf16_text text;
};

// Both count from 1, and are 0 if they are unknown.
struct source_place {
    struct span file;
    uint32_t line, column;
    const struct map_source *source; // if a source map gave it
};

void script_deinit(struct script *script);
// Call these in this order once `text` has been read. A map is added between them.
void script_find_lines(struct script *script);
void script_find_methods(struct script *script, const struct v8_heap *heap);

// Whether the map's segments begin where tokens of the text do.
bool script_fits_map(const struct script *script);
struct source_place script_place_of(const struct script *script, uint32_t position);
// Appends the name that the function which starts at `position` has in its source, with its class.
// `name` is the one that V8 has for it.
void script_append_name(const struct script *script, const struct v8_heap *heap, uint32_t position,
                        const utf16_text *name, struct buffer *output);
