// A printer writes text for people. Whatever came from a target goes through here, and so cannot
// act on a terminal.
#pragma once

#include "base/buffer.h"

#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_HOT,
    STYLE_WARM,
    STYLE_WARNING,
    STYLE_JIT,
    STYLE_KERNEL,
    STYLE_SOURCE,
};

struct printer {
    FILE *stream;
    bool has_colour, has_unicode;
    size_t width; // of the terminal, or 0 if lines may be any length
    size_t column;
    struct buffer scratch;
};

void printer_deinit(struct printer *printer);
// Cuts the text to `most` columns, unless that is 0, by taking out the middle.
void print_span(struct printer *printer, enum style style, struct span text, size_t most);
__attribute__((format(printf, 3, 4))) void print(struct printer *printer, enum style style,
                                                 const char *format, ...);
// Right-aligned in 7 columns, and coloured by size.
void print_share(struct printer *printer, uint64_t part, uint64_t whole);
// Wraps at spaces to the terminal's width, keeping the indentation of the first word.
void print_paragraph(struct printer *printer, enum style style, struct span text);
void print_padding(struct printer *printer, size_t column);
void print_newline(struct printer *printer);

static inline const char *printer_glyph(const struct printer *printer, const char *unicode,
                                        const char *ascii)
{
    return printer->has_unicode ? unicode : ascii;
}
