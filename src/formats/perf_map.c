#include "formats/perf_map.h"

#include "base/cursor.h"

static bool is_trailing_space(char byte)
{
    return byte == '\r' || byte == ' ' || byte == '\t';
}

enum perf_map_line perf_map_parse_line(struct span line, struct perf_map_entry *entry)
{
    while (line.size && is_trailing_space(line.data[line.size - 1]))
        line.size--;
    struct cursor cursor = cursor_over(line);
    cursor_accept(&cursor, "\xef\xbb\xbf");
    // A writer that carries on after its file was emptied leaves a hole of NULs.
    while (cursor_peek(&cursor) == 0)
        cursor_skip(&cursor, 1);
    cursor_blanks(&cursor);
    if (!cursor_left(&cursor))
        return PERF_MAP_BLANK;

    entry->start = cursor_hex(&cursor);
    bool separated = cursor_blanks(&cursor);
    entry->size = cursor_hex(&cursor);
    separated &= cursor_blanks(&cursor);
    entry->name = cursor_rest(&cursor);
    if (cursor.failed || !separated || entry->start + entry->size < entry->start)
        return PERF_MAP_MALFORMED;
    return PERF_MAP_ENTRY;
}
