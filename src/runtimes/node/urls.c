#include "runtimes/node/urls.h"

#include "base/cursor.h"
#include "base/path.h"

#include <ctype.h>
#include <resolv.h>

bool url_has_scheme(struct span url)
{
    struct cursor text = cursor_over(url);
    while (isalnum(cursor_peek(&text)) || cursor_peek(&text) == '-')
        cursor_skip(&text, 1);
    return text.offset && cursor_peek(&text) == ':';
}

static void append_unescaped(struct buffer *output, struct span text)
{
    for (struct cursor rest = cursor_over(text); cursor_left(&rest);) {
        uint8_t byte = cursor_u8(&rest);
        struct cursor ahead = rest, digits = cursor_split(&ahead, 2);
        uint64_t escaped = byte == '%' ? cursor_hex(&digits) : 0;
        if (escaped && !digits.failed && !cursor_left(&digits)) {
            byte = (uint8_t)escaped;
            rest = ahead;
        }
        buffer_u8(output, byte);
    }
}

void url_resolve(struct span url, struct span base, struct buffer *path)
{
    path->count = 0;
    bool is_file = span_take_prefix(&url, "file://"), is_absolute = span_starts_with(url, "/");
    if (!is_file && url_has_scheme(url)) {
        buffer_append(path, url.data, url.size);
        return;
    }
    AUTO_BUFFER joined = {0};
    if (!is_absolute)
        buffer_append(&joined, base.data, base.size - span_base_name(base).size);
    struct cursor parts = cursor_over(url);
    append_unescaped(&joined, cursor_until(&parts, '?'));
    path_remove_dots(buffer_span(&joined), path);
}

bool url_decode_data(struct span url, struct buffer *bytes)
{
    struct cursor parts = cursor_over(url);
    bool is_base64 = span_ends_with(cursor_until(&parts, ','), span_of(";base64"));
    struct span data = cursor_rest(&parts);
    AUTO_BUFFER encoded = {0};
    bytes->count = 0;
    if (!vec_try_reserve(bytes, data.size + 1) || !vec_try_reserve(&encoded, data.size + 4))
        return false;
    append_unescaped(is_base64 ? &encoded : bytes, data);
    if (!is_base64)
        return true;
    while (encoded.count % 4)
        buffer_u8(&encoded, '=');
    int size = b64_pton(buffer_text(&encoded), (uint8_t *)bytes->items, bytes->capacity);
    bytes->count = (size_t)MAX(size, 0);
    return size >= 0;
}
