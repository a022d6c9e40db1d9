#include "formats/proc_maps.h"

bool proc_maps_parse_executable(struct span line, struct event_mapping *mapping)
{
    struct cursor cursor = cursor_over(line);
    *mapping = (struct event_mapping){.start = cursor_hex(&cursor)};
    cursor_accept(&cursor, "-");
    mapping->size = cursor_hex(&cursor) - mapping->start;
    cursor_blanks(&cursor);
    struct span permissions = cursor_until(&cursor, ' ');
    mapping->is_writable = span_contains(permissions, "w");
    mapping->file_offset = cursor_hex(&cursor);
    cursor_blanks(&cursor);
    mapping->device = cursor_hex(&cursor) << 32;
    cursor_accept(&cursor, ":");
    mapping->device |= cursor_hex(&cursor);
    cursor_blanks(&cursor);
    mapping->inode = cursor_decimal(&cursor);
    cursor_blanks(&cursor);
    mapping->path = cursor_rest(&cursor);
    return span_contains(permissions, "x") && !cursor.failed;
}

bool proc_maps_find(struct span maps, const char *path, struct event_mapping *found)
{
    for (struct cursor lines = cursor_over(maps); cursor_left(&lines);) {
        struct event_mapping mapping;
        if (proc_maps_parse_executable(cursor_until(&lines, '\n'), &mapping) &&
            span_is(mapping.path, path)) {
            *found = mapping;
            return true;
        }
    }
    return false;
}
