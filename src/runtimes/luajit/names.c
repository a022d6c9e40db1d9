#include "runtimes/luajit/names.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <ctype.h>

static bool is_in_name(int letter)
{
    return letter > 0x7f || isalnum(letter) || letter == '_' || letter == '.' || letter == ':';
}

// A name with its dots and colons, or else one character.
static struct span take_token(struct cursor *line)
{
    cursor_blanks(line);
    struct cursor ahead = *line;
    while (is_in_name(cursor_peek(&ahead)))
        cursor_skip(&ahead, 1);
    return cursor_bytes(line, MAX(ahead.offset - line->offset, 1));
}

struct span lua_name_on_line(struct span source, uint32_t line)
{
    struct cursor lines = cursor_over(source);
    for (uint32_t number = 1; number < line && cursor_left(&lines); number++)
        cursor_until(&lines, '\n');
    struct cursor rest = cursor_over(cursor_until(&lines, '\n'));
    struct span before_last = {0}, last = {0}, token = take_token(&rest);
    while (token.size && !span_is(token, "function")) {
        before_last = last;
        last = token;
        token = take_token(&rest);
    }
    struct span name = take_token(&rest);
    if (span_is(name, "(") && span_is(last, "="))
        name = before_last;
    struct cursor letters = cursor_over(name);
    return is_in_name(cursor_peek(&letters)) ? name : span_of("");
}
