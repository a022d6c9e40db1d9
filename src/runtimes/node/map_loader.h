// This function gives a script the source map that its `sourceMappingURL` comment names.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/node/script.h"

enum { LARGEST_SOURCE_MAP = 128 << 20 };

#define MAP_IS_MISSING "it is missing, or the program's user may not read it"
#define MAP_IS_TOO_LARGE "it is larger than 128 MB"

// Returns NULL, or why the map cannot be used. The script has its text and its lines.
const char *map_loader_load(struct script *script, struct span url, const struct v8_heap *heap,
                            struct vm_files *files);
