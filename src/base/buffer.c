#include "base/buffer.h"

#include <stdio.h>

void buffer_deinit(struct buffer *buffer)
{
    vec_deinit(buffer);
}

void buffer_patch_u32(struct buffer *buffer, size_t offset, uint32_t value)
{
    value = htole32(value);
    if (offset + sizeof value <= buffer->count)
        memcpy(buffer->items + offset, &value, sizeof value);
}

void buffer_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

void buffer_uleb(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)value);
}

void buffer_sleb(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)(value & 0x7f));
}

void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments)
{
    enum { USUAL_LENGTH = 256 };
    char text[USUAL_LENGTH];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(text, sizeof text, format, again);
    va_end(again);
    if (length < 0) // printf ran out itself, or the text would pass 2 GB
        memory_fail();
    vec_reserve(buffer, buffer->count + (size_t)length + 1);
    if (length < USUAL_LENGTH)
        memcpy(buffer->items + buffer->count, text, (size_t)length + 1);
    else
        vsnprintf(buffer->items + buffer->count, (size_t)length + 1, format, arguments);
    buffer->count += (size_t)length;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(struct buffer *buffer)
{
    vec_reserve(buffer, buffer->count + 1);
    buffer->items[buffer->count] = '\0';
    return buffer->items;
}
