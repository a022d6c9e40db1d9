#include "base/cursor.h"

struct span cursor_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    return cursor_bytes(cursor,
                        __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

struct span cursor_string(struct cursor *cursor)
{
    struct span text =
        cursor_bytes(cursor, strnlen(cursor->data + cursor->offset, cursor_left(cursor)));
    cursor_skip(cursor, 1);
    return cursor->failed ? (struct span){"", 0} : text;
}

struct span cursor_until(struct cursor *cursor, char delimiter)
{
    const char *start = cursor->data + cursor->offset;
    const char *found = memchr(start, delimiter, cursor_left(cursor));
    if (!found)
        return cursor_rest(cursor);
    struct span text = cursor_bytes(cursor, (size_t)(found - start));
    cursor_skip(cursor, 1);
    return text;
}

bool cursor_accept(struct cursor *cursor, const char *text)
{
    if (!span_starts_with((struct span){cursor->data + cursor->offset, cursor_left(cursor)}, text))
        return false;
    cursor_skip(cursor, strlen(text));
    return true;
}

bool cursor_blanks(struct cursor *cursor)
{
    size_t start = cursor->offset;
    while (cursor_peek(cursor) == ' ' || cursor_peek(cursor) == '\t')
        cursor_skip(cursor, 1);
    return cursor->offset > start;
}

static unsigned digit_value(int character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    character |= 0x20;
    return character >= 'a' && character <= 'f' ? (unsigned)(character - 'a' + 10) : 16;
}

static uint64_t read_number(struct cursor *cursor, unsigned base)
{
    size_t start = cursor->offset;
    uint64_t value = 0;
    for (unsigned digit; (digit = digit_value(cursor_peek(cursor))) < base;
         cursor_skip(cursor, 1)) {
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            cursor->failed = true;
    }
    if (cursor->offset == start)
        cursor->failed = true;
    return cursor->failed ? 0 : value;
}

uint64_t cursor_hex(struct cursor *cursor)
{
    if (cursor_peek(cursor) == '0' && !cursor_accept(cursor, "0x"))
        cursor_accept(cursor, "0X");
    return read_number(cursor, 16);
}

uint64_t cursor_decimal(struct cursor *cursor)
{
    return read_number(cursor, 10);
}
