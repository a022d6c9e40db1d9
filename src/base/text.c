#include "base/text.h"

#include "base/cursor.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>
#include <wchar.h>

enum { INVALID = -1 };

// Consumes one character, or one byte where there is no valid character.
static int32_t next_character(struct cursor *cursor)
{
    static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint8_t lead = cursor_u8(cursor);
    if (lead < 0x80)
        return lead;
    if (lead < 0xc0 || lead >= 0xf8)
        return INVALID;
    int following = 1 + (lead >= 0xe0) + (lead >= 0xf0);
    int32_t character = lead & (0x3f >> following);
    struct cursor ahead = *cursor;
    for (int i = 0; i < following; i++) {
        uint8_t byte = cursor_u8(&ahead);
        if ((byte & 0xc0) != 0x80)
            return INVALID;
        character = character << 6 | (byte & 0x3f);
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[following] || character > 0x10ffff || is_surrogate)
        return INVALID;
    *cursor = ahead;
    return character;
}

static bool reorders_text(int32_t character)
{
    return (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void append(struct buffer *output, struct span text, bool escape)
{
    struct cursor cursor = cursor_over(text);
    while (cursor_left(&cursor)) {
        size_t start = cursor.offset;
        int32_t character = next_character(&cursor);
        if (character == INVALID)
            buffer_format(output, "\ufffd");
        else if (escape && (character < 0x20 || (character >= 0x7f && character < 0xa0)))
            buffer_format(output, "\\x%02x", (unsigned)character);
        else if (escape && reorders_text(character))
            buffer_format(output, "\\u%04x", (unsigned)character);
        else
            buffer_append(output, text.data + start, cursor.offset - start);
    }
}

void text_append_utf8(struct buffer *output, struct span text)
{
    append(output, text, false);
}

void text_append_printable(struct buffer *output, struct span text)
{
    append(output, text, true);
}

void text_append_shell_word(struct buffer *output, struct span text)
{
    bool plain = text.size > 0;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
        plain &= is_letter || (byte && strchr("0123456789_-+=.,/:@%", byte));
    }
    if (plain) {
        buffer_append(output, text.data, text.size);
        return;
    }
    buffer_u8(output, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            buffer_format(output, "'\\'");
        buffer_u8(output, (uint8_t)text.data[i]);
    }
    buffer_u8(output, '\'');
}

void text_append_hex(struct buffer *output, struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        buffer_format(output, "%02x", (uint8_t)bytes.data[i]);
}

size_t text_offset_of_character(struct span utf8, size_t count)
{
    struct cursor cursor = cursor_over(utf8);
    for (; count && cursor_left(&cursor); count--)
        next_character(&cursor);
    return cursor.offset;
}

size_t text_character_count(struct span utf8)
{
    size_t count = 0;
    for (struct cursor cursor = cursor_over(utf8); cursor_left(&cursor); count++)
        next_character(&cursor);
    return count;
}

// A locale without UTF-8 knows no widths, and a byte that is no character is shown as one.
static size_t next_width(struct cursor *cursor)
{
    int32_t character = next_character(cursor);
    int width = character < 0x80 ? 1 : wcwidth((wchar_t)character);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(struct span utf8)
{
    size_t width = 0;
    for (struct cursor cursor = cursor_over(utf8); cursor_left(&cursor);)
        width += next_width(&cursor);
    return width;
}

size_t text_offset_of_column(struct span utf8, size_t width)
{
    struct cursor cursor = cursor_over(utf8);
    size_t offset = 0;
    for (size_t used = 0; cursor_left(&cursor) && (used += next_width(&cursor)) <= width;)
        offset = cursor.offset;
    return offset;
}

struct short_text text_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text result = {0};
    char *next = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}

struct short_text text_bytes(uint64_t size)
{
    static const char *const units[] = {"B", "kB", "MB", "GB"};
    double scaled = (double)size;
    size_t unit = 0;
    for (; scaled >= 1000 && unit + 1 < ARRAY_LENGTH(units); unit++)
        scaled /= 1000;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, scaled, units[unit]);
    return result;
}

struct short_text text_duration(uint64_t nanoseconds)
{
    struct short_text result;
    double milliseconds = (double)nanoseconds / 1e6;
    if (milliseconds >= 999.5)
        snprintf(result.text, sizeof result.text, "%.2f s", milliseconds / 1000);
    else
        snprintf(result.text, sizeof result.text, "%.*f ms",
                 (milliseconds < 9.95) + (milliseconds < 0.095), milliseconds);
    return result;
}

struct short_text text_percent(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        return (struct short_text){"<0.1%"};
    if (part < whole)
        percent = MIN(percent, 99.9);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.1f%%", percent);
    return result;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void text_append_decoded(struct buffer *output, struct span text, const char *encoding)
{
    size_t left = text.size, room = 3 * text.size;
    vec_reserve(output, output->count + room + 1);
    char *from = (char *)(uintptr_t)text.data, *to = output->items + output->count;
    iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
    if (left)
        iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    output->count = (size_t)(to - output->items);
}
