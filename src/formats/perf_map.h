// These functions parse the lines of a perf map: `START SIZE name`, with both numbers in
// hexadecimal.
#pragma once

#include "base/cursor.h"

enum { PERF_MAP_LONGEST_LINE = 1 << 20 };

struct perf_map_entry {
    uint64_t start, size;
    struct span name;
};

enum perf_map_line { PERF_MAP_ENTRY, PERF_MAP_BLANK, PERF_MAP_MALFORMED };

// Consumes a line with its ending: LF, CRLF or CR. The last line may have none.
struct span perf_map_take_line(struct cursor *lines);
bool perf_map_line_is_whole(struct span line);
// The entry's name points into the line.
enum perf_map_line perf_map_parse_line(struct span line, struct perf_map_entry *entry);
