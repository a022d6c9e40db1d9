// The screen takes over the whole terminal, through ncurses. Its text comes from a printer, as any
// view writes it.
#pragma once

#include "base/error.h"
#include "views/printer.h"

// Beyond the characters.
enum key {
    KEY_NONE = -1,
    KEY_GONE = -2,
    KEY_OTHER = 0x110000,
    KEY_LINE_UP,
    KEY_LINE_DOWN,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_TOP,
    KEY_BOTTOM,
    KEY_GO_IN,
    KEY_BACK,
    KEY_RUB_OUT
};

// Lines with a printer's colours.
struct sheet {
    struct printer printer;
    struct memory_stream *stream; // between sheet_begin() and sheet_end()
    struct buffer text;
    VEC(struct span) lines;
};

bool screen_open(struct error *error);
void screen_close(void);
size_t screen_height(void);
// KEY_NONE after `timeout_ms`, unless that is negative.
int screen_read_key(int timeout_ms);
void screen_clear(void);
void screen_draw(size_t row, struct span line, bool is_highlighted);
void screen_show(void);

// Empties the sheet and gives a printer that writes to it.
struct printer *sheet_begin(struct sheet *sheet);
void sheet_end(struct sheet *sheet);
void sheet_deinit(struct sheet *sheet);
