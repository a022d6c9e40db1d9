#include "base/path.h"

#include "base/cursor.h"

void path_remove_dots(struct span path, struct buffer *plain)
{
    plain->count = 0;
    size_t depth = 0;
    for (struct cursor parts = cursor_over(path); cursor_left(&parts);) {
        struct span part = cursor_until(&parts, '/');
        bool is_name = part.size && !span_is(part, ".") && !span_is(part, "..");
        if (span_is(part, "..") && depth) {
            const char *slash = memrchr(plain->items, '/', plain->count - 1);
            plain->count = slash ? (size_t)(slash + 1 - plain->items) : 0;
            depth--;
        } else if (!plain->count || is_name || span_is(part, "..")) {
            buffer_append(plain, part.data, part.size);
            if (cursor_left(&parts))
                buffer_u8(plain, '/');
            depth += is_name;
        }
    }
}
