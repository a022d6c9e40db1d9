// A cursor is the one way that outside bytes are read, binary or text.
//
// A read past the end fails the cursor for good: it yields zeros from then on, and `offset` stays
// where the first failure happened. A parser reads a whole structure and checks `failed` once.
#pragma once

#include "base/span.h"

#include <stdint.h>

struct cursor {
    const char *data;
    size_t size;
    size_t offset;
    bool swapped; // integers have the opposite byte order to this machine's
    bool failed;
};

static inline struct cursor cursor_over(struct span bytes)
{
    return (struct cursor){.data = bytes.data ? bytes.data : "", .size = bytes.size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->offset;
}

static inline struct span cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor->failed = true;
        return (struct span){"", 0};
    }
    struct span bytes = {cursor->data + cursor->offset, size};
    cursor->offset += size;
    return bytes;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (offset > cursor->size)
        cursor->failed = true;
    if (!cursor->failed)
        cursor->offset = offset;
}

static inline struct span cursor_rest(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_left(cursor));
}

// The next byte without consuming it, or -1 at the end.
static inline int cursor_peek(const struct cursor *cursor)
{
    return cursor_left(cursor) ? (uint8_t)cursor->data[cursor->offset] : -1;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    struct span bytes = cursor_bytes(cursor, 1);
    return bytes.size ? (uint8_t)bytes.data[0] : 0;
}

#define CURSOR_DEFINE_INTEGER(bits)                                                                \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                             \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        struct span bytes = cursor_bytes(cursor, sizeof value);                                    \
        if (bytes.size)                                                                            \
            memcpy(&value, bytes.data, sizeof value);                                              \
        return cursor->swapped ? __builtin_bswap##bits(value) : value;                             \
    }
CURSOR_DEFINE_INTEGER(16)
CURSOR_DEFINE_INTEGER(32)
CURSOR_DEFINE_INTEGER(64)
#undef CURSOR_DEFINE_INTEGER

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && shift + 7 < 64)
            value |= -(uint64_t)(byte >> 6) << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

// Consumes `size` bytes and returns a cursor over just those.
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    struct span bytes = cursor_bytes(cursor, size);
    return (struct cursor){bytes.data, bytes.size, 0, cursor->swapped, cursor->failed};
}

// Consumes `count` items of `item_size` bytes.
struct span cursor_array(struct cursor *cursor, uint64_t count, size_t item_size);
// Text up to a NUL, which must be there, and is consumed but not returned.
struct span cursor_string(struct cursor *cursor);

// Text up to `delimiter` or the end. The delimiter is consumed but not returned.
struct span cursor_until(struct cursor *cursor, char delimiter);
// Consumes `text` if it comes next.
bool cursor_accept(struct cursor *cursor, const char *text);
// Consumes spaces and tabs, and says whether there were any.
bool cursor_blanks(struct cursor *cursor);
// At least one digit, without overflow. Hexadecimal may begin with 0x.
uint64_t cursor_hex(struct cursor *cursor);
uint64_t cursor_decimal(struct cursor *cursor);
