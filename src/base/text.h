// These functions make the target's text harmless, and numbers readable.
#pragma once

#include "base/buffer.h"

// Appends `text` as valid UTF-8: each byte that is not becomes U+FFFD.
void text_append_utf8(struct buffer *output, struct span text);
// The same, and characters that a terminal would act on become escapes such as \x1b.
void text_append_printable(struct buffer *output, struct span text);
// Appends text in an encoding that iconv knows as UTF-8, without what is not valid in that.
void text_append_decoded(struct buffer *output, struct span text, const char *encoding);
// Appends `text` as one word of a shell command, quoted only if need be.
void text_append_shell_word(struct buffer *output, struct span text);
void text_append_hex(struct buffer *output, struct span bytes);
// The offset at which character number `count` starts, or the size if there are no more.
size_t text_offset_of_character(struct span utf8, size_t count);
size_t text_character_count(struct span utf8);

// The columns that a terminal gives the text.
size_t text_width(struct span utf8);
// The size of the longest beginning that fits into `width` columns.
size_t text_offset_of_column(struct span utf8, size_t width);

// Returned by value, so that several can stand in one printf.
struct short_text {
    char text[32];
};

struct short_text text_count(uint64_t count);          // 12,345
struct short_text text_bytes(uint64_t size);           // 12.3 kB
struct short_text text_duration(uint64_t nanoseconds); // 12.3 ms
// 12.3%. Only the whole is 100.0%, and only nothing is 0.0%.
struct short_text text_percent(uint64_t part, uint64_t whole);
// "" for 1, else "s".
const char *text_plural(uint64_t count);
