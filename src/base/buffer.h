// A buffer owns bytes and grows as they are appended. It is the writing counterpart of the cursor.
// All zeros is an empty buffer.
#pragma once

#include "base/memory.h"
#include "base/span.h"

#include <endian.h>
#include <stdarg.h>
#include <stdint.h>

struct buffer {
    char *items;
    size_t count, capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_deinit) struct buffer

void buffer_deinit(struct buffer *buffer);
// Overwrites a number that was appended earlier.
void buffer_patch_u32(struct buffer *buffer, size_t offset, uint32_t value);
// Appends `text` and its NUL.
void buffer_string(struct buffer *buffer, const char *text);
void buffer_uleb(struct buffer *buffer, uint64_t value);
void buffer_sleb(struct buffer *buffer, int64_t value);
__attribute__((format(printf, 2, 3))) void buffer_format(struct buffer *buffer, const char *format,
                                                         ...);
__attribute__((format(printf, 2, 0))) void
buffer_format_list(struct buffer *buffer, const char *format, va_list arguments);
// The contents as a C string, valid until the next change.
const char *buffer_text(struct buffer *buffer);

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    vec_reserve(buffer, buffer->count + size);
    if (size)
        memcpy(buffer->items + buffer->count, data, size);
    buffer->count += size;
}

static inline void buffer_u8(struct buffer *buffer, uint8_t value)
{
    vec_push(buffer, (char)value);
}

// Numbers are little-endian.
static inline void buffer_u16(struct buffer *buffer, uint16_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_u32(struct buffer *buffer, uint32_t value)
{
    value = htole32(value);
    buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_u64(struct buffer *buffer, uint64_t value)
{
    value = htole64(value);
    buffer_append(buffer, &value, sizeof value);
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer->items, buffer->count};
}
