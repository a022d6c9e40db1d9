#include "formats/perf_map.h"

#include "base/memory.h"

// Looking only so far for an LF keeps a map that has none from taking quadratic time.
enum { WINDOW = 256 };

struct span perf_map_take_line(struct cursor *lines)
{
    size_t start = lines->offset;
    for (bool has_ended = false; !has_ended && cursor_left(lines);) {
        struct cursor ahead = *lines;
        struct cursor window = cursor_split(&ahead, MIN(cursor_left(lines), WINDOW));
        struct cursor line = cursor_over(cursor_until(&window, '\n'));
        size_t size = cursor_until(&line, '\r').size;
        cursor_skip(lines, size);
        has_ended = size < window.size;
    }
    cursor_accept(lines, "\r");
    cursor_accept(lines, "\n");
    return (struct span){lines->data + start, lines->offset - start};
}

bool perf_map_line_is_whole(struct span line)
{
    return span_ends_with(line, span_of("\n")) || span_ends_with(line, span_of("\r"));
}

static bool is_trailing_space(char byte)
{
    return byte == '\n' || byte == '\r' || byte == ' ' || byte == '\t';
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
