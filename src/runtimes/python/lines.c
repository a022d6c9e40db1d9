#include "runtimes/python/lines.h"

#include "base/cursor.h"

enum {
    NO_LINE = -128,
    // The forms of an entry from 3.11 on. Those before the first stay on the line.
    FORM_SAME_LINE = 10,
    FORM_WITHOUT_COLUMNS = 13,
    FORM_LONG = 14,
    STARTS_ENTRY = 0x80,
    CONTINUES = 0x40,
};

static void add(position_lines *lines, uint32_t position, uint32_t line)
{
    if (line && line <= INT32_MAX && (!lines->count || vec_last(lines)->line != line))
        vec_push(lines, (struct position_line){.position = position, .line = line});
}

// Each pair says how far the position and the line move on. In 3.10 the line moves first.
static void decode_pairs(bool moves_line_first, struct cursor table, uint32_t line,
                         position_lines *lines)
{
    for (uint32_t position = 0; cursor_left(&table);) {
        uint8_t size = cursor_u8(&table);
        int step = (int)(cursor_u8(&table) ^ 0x80) - 0x80;
        line += moves_line_first && step == NO_LINE ? 0 : (uint32_t)step;
        add(lines, moves_line_first ? position : position + size, line);
        position += size;
    }
}

// It has six bits in each byte, and its lowest bit is the sign.
static uint32_t take_step(struct cursor *table)
{
    uint32_t number = 0;
    for (unsigned shift = 0, byte = CONTINUES; byte & CONTINUES && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        number |= (byte % CONTINUES) << shift;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

static void decode_entries(struct cursor table, uint32_t line, position_lines *lines)
{
    for (uint32_t position = 0; cursor_left(&table);) {
        uint8_t first = cursor_u8(&table), form = first >> 3 & 0xf;
        if (!(first & STARTS_ENTRY))
            continue; // a column
        if (form == FORM_WITHOUT_COLUMNS || form == FORM_LONG)
            line += take_step(&table);
        else if (form >= FORM_SAME_LINE && form < FORM_WITHOUT_COLUMNS)
            line += form - FORM_SAME_LINE;
        add(lines, position, line);
        position += 2 * ((first & 7U) + 1);
    }
}

void python_lines_decode(uint32_t minor, struct span table, uint32_t first_line,
                         position_lines *lines)
{
    lines->count = 0;
    add(lines, 0, first_line);
    if (minor < 11)
        decode_pairs(minor == 10, cursor_over(table), first_line, lines);
    else
        decode_entries(cursor_over(table), first_line, lines);
}
