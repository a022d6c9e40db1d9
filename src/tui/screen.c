#include "tui/screen.h"

#include "base/cursor.h"
#include "base/memory_stream.h"

#include <errno.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum { ESCAPE = 27, CONTROL_C = 3, DELETE = 127, ESCAPE_DELAY_MS = 25, FIRST_COLOUR_CODE = 30 };

static SCREEN *screen;
static bool uses_colour;

bool screen_open(struct error *error)
{
    errno = 0;
    screen = newterm(NULL, stdout, stdin);
    if (!screen) {
        memory_check_errno();
        return error_set(error,
                         "this terminal's type is unknown. Set TERM, for instance to xterm.");
    }
    raw();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    const char *no_colour = getenv("NO_COLOR");
    uses_colour = has_colors() && !(no_colour && *no_colour) && start_color() == OK &&
                  use_default_colors() == OK;
    for (short colour = COLOR_RED; uses_colour && colour <= COLOR_WHITE; colour++)
        init_pair(colour, colour, -1);
    // ncurses carries on without the keys or the colours that it had no memory for.
    if (errno == ENOMEM) {
        screen_close();
        memory_fail();
    }
    return true;
}

void screen_close(void)
{
    endwin();
    delscreen(screen);
}

size_t screen_height(void)
{
    return (size_t)MAX(LINES, 1);
}

int screen_read_key(int timeout_ms)
{
    static const int special[][2] = {
        {KEY_UP, KEY_LINE_UP},        {KEY_DOWN, KEY_LINE_DOWN}, {KEY_PPAGE, KEY_PAGE_UP},
        {KEY_NPAGE, KEY_PAGE_DOWN},   {KEY_HOME, KEY_TOP},       {KEY_END, KEY_BOTTOM},
        {KEY_ENTER, KEY_GO_IN},       {KEY_RIGHT, KEY_GO_IN},    {KEY_LEFT, KEY_BACK},
        {KEY_BACKSPACE, KEY_RUB_OUT},
    };
    timeout(timeout_ms);
    errno = 0;
    wint_t key;
    int kind = get_wch(&key);
    memory_check_errno(); // a new size takes a new window
    if (kind == ERR) {
        struct pollfd input = {.fd = STDIN_FILENO};
        return poll(&input, 1, 0) > 0 ? KEY_GONE : KEY_NONE;
    }
    for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_LENGTH(special); i++) {
        if (key == (wint_t)special[i][0])
            return special[i][1];
    }
    if (kind == KEY_CODE_YES)
        return KEY_OTHER;
    switch (key) {
    case '\n':
    case '\r':
        return KEY_GO_IN;
    case ESCAPE:
        return KEY_BACK;
    case CONTROL_C:
        return KEY_GONE;
    case '\b':
    case DELETE:
        return KEY_RUB_OUT;
    default:
        return (int)key;
    }
}

void screen_clear(void)
{
    erase();
}

// After `ESC [`: the few codes that a printer writes.
static attr_t read_style(struct cursor *text)
{
    attr_t style = A_NORMAL;
    do {
        uint64_t code = cursor_decimal(text);
        if (code == 1 || code == 2)
            style |= code == 1 ? A_BOLD : A_DIM;
        else if (code > FIRST_COLOUR_CODE && uses_colour)
            style |= (attr_t)COLOR_PAIR((int)code - FIRST_COLOUR_CODE);
    } while (cursor_accept(text, ";"));
    cursor_accept(text, "m");
    return style;
}

void screen_draw(size_t row, struct span line, bool is_highlighted)
{
    attr_t style = A_NORMAL;
    int column = 0;
    for (struct cursor text = cursor_over(line); cursor_left(&text) && row < screen_height();) {
        if (cursor_accept(&text, "\033[")) {
            style = read_style(&text);
            continue;
        }
        wchar_t character;
        size_t size =
            mbrtowc(&character, text.data + text.offset, cursor_left(&text), &(mbstate_t){0});
        bool is_valid = size && size <= cursor_left(&text) && wcwidth(character) >= 0;
        character = is_valid ? character : L'?';
        cursor_skip(&text, is_valid ? size : 1);
        if (column + wcwidth(character) > COLS)
            break;
        attr_set(style, (short)PAIR_NUMBER((int)style), NULL);
        mvaddnwstr((int)row, column, &character, 1);
        column += wcwidth(character);
    }
    if (is_highlighted)
        mvchgat((int)row, 0, -1, A_REVERSE, 0, NULL);
}

void screen_show(void)
{
    errno = 0;
    refresh();
    memory_check_errno();
}

void sheet_deinit(struct sheet *sheet)
{
    buffer_deinit(&sheet->text);
    vec_deinit(&sheet->lines);
    *sheet = (struct sheet){0};
}

struct printer *sheet_begin(struct sheet *sheet)
{
    sheet_deinit(sheet);
    sheet->stream = memory_stream_open();
    sheet->printer = (struct printer){
        .stream = sheet->stream->file,
        .has_colour = true,
        .has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0,
        .width = (size_t)MAX(COLS, 1),
    };
    return &sheet->printer;
}

void sheet_end(struct sheet *sheet)
{
    memory_stream_close(sheet->stream, &sheet->text);
    printer_deinit(&sheet->printer);
    for (struct cursor text = cursor_over(buffer_span(&sheet->text)); cursor_left(&text);)
        vec_push(&sheet->lines, cursor_until(&text, '\n'));
}
