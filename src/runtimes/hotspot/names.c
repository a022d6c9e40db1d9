#include "runtimes/hotspot/names.h"

#include "base/cursor.h"

// The JVM spells a character beyond U+FFFF as two surrogates, of three bytes each.
static void append_span(struct buffer *output, struct span text)
{
    for (struct cursor rest = cursor_over(text); cursor_left(&rest);) {
        struct cursor ahead = rest;
        uint64_t pair = cursor_u32(&ahead);
        pair |= (uint64_t)cursor_u16(&ahead) << 32;
        if ((pair & 0xc0f0ffc0f0ff) != 0x80b0ed80a0ed) {
            buffer_u8(output, cursor_u8(&rest));
            continue;
        }
        rest = ahead;
        uint64_t character = 0x10000 + ((pair >> 8 & 0xf) << 16 | (pair >> 16 & 0x3f) << 10 |
                                        (pair >> 32 & 0xf) << 6 | (pair >> 40 & 0x3f));
        buffer_u8(output, (uint8_t)(0xf0 | character >> 18));
        for (int shift = 12; shift >= 0; shift -= 6)
            buffer_u8(output, (uint8_t)(0x80 | (character >> shift & 0x3f)));
    }
}

static void append_class(struct buffer *output, struct span name)
{
    size_t start = output->count;
    append_span(output, name);
    for (size_t i = start; i < output->count; i++) {
        if (output->items[i] == '/')
            output->items[i] = '.';
    }
}

static void append_type(struct buffer *output, struct cursor *descriptor)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const names[] = {"byte", "char", "double", "float",
                                        "int",  "long", "short",  "boolean"};
    size_t dimensions = 0;
    while (cursor_accept(descriptor, "["))
        dimensions++;
    uint8_t code = cursor_u8(descriptor);
    const char *letter = code ? strchr(letters, code) : NULL;
    if (letter)
        append_span(output, span_of(names[letter - letters]));
    else
        append_class(output, cursor_until(descriptor, ';'));
    while (dimensions--)
        append_span(output, span_of("[]"));
}

void java_append_type(struct buffer *output, struct span descriptor)
{
    struct cursor type = cursor_over(descriptor);
    append_type(output, &type);
}

void java_append_method(struct buffer *output, struct span class_name, struct span method,
                        struct span descriptor)
{
    append_class(output, class_name);
    buffer_u8(output, '.');
    append_span(output, method);
    buffer_u8(output, '(');
    struct cursor types = cursor_over(descriptor);
    cursor_accept(&types, "(");
    for (const char *separator = ""; cursor_left(&types) && cursor_peek(&types) != ')';
         separator = ", ") {
        append_span(output, span_of(separator));
        append_type(output, &types);
    }
    buffer_u8(output, ')');
}

void java_append_source_path(struct buffer *output, struct span class_name, struct span file)
{
    if (!file.size)
        return;
    class_name.size -= span_base_name(class_name).size;
    append_span(output, class_name);
    append_span(output, file);
}
