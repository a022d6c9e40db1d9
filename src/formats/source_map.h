// A source map says where each part of some generated JavaScript was written. This parser takes
// version 3 of the format (ECMA-426), both plain maps and index maps. Lines and columns count from
// 0, and columns are in UTF-16 units.
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

// Holds up to the next one on its line.
struct map_segment {
    uint64_t place;  // its line in the upper half, and its column in the lower
    uint32_t source; // counting from 1. With 0, the code has no source.
    uint32_t line, column;
    uint32_t name; // an id in `names`, or 0
};

struct map_source {
    struct buffer url;  // with the map's root in front
    struct buffer text; // empty unless the map holds it
};

// All zeros is an empty one.
struct source_map {
    VEC(struct map_segment) segments; // in order
    VEC(struct map_source) sources;
    struct interner names;
};

// Returns NULL, or what is wrong with the text. The map must be deinitialised in either case.
const char *source_map_parse(struct source_map *map, struct span json);
void source_map_deinit(struct source_map *map);
// NULL where the map gives no source.
const struct map_segment *source_map_find(const struct source_map *map, uint32_t line,
                                          uint32_t column);
