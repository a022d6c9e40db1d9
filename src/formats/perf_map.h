// One line of a perf map: `START SIZE name`, with both numbers in hexadecimal.
#pragma once

#include "base/span.h"

#include <stdint.h>

enum { PERF_MAP_LONGEST_LINE = 1 << 20 };

struct perf_map_entry {
    uint64_t start, size;
    struct span name;
};

enum perf_map_line { PERF_MAP_ENTRY, PERF_MAP_BLANK, PERF_MAP_MALFORMED };

// `line` has no newline. The entry's name points into it.
enum perf_map_line perf_map_parse_line(struct span line, struct perf_map_entry *entry);
