// The pages are what the browser shows. browser.c handles the keys that move between them.
#pragma once

#include "tui/screen.h"
#include "tui/source.h"
#include "views/tally.h"

enum page_kind { PAGE_FUNCTIONS, PAGE_CODE, PAGE_LINES, PAGE_CALLERS, PAGE_CALLEES, PAGE_HEALTH };

struct browser {
    struct browser_source *source;
    struct selection selection;
    tally rows; // those that the search leaves, in the chosen order
    enum page_kind page;
    struct sheet sheet; // the whole of any page but the functions
    size_t cursor, first_row, first_line;
    struct buffer chosen; // the cursor's function, in a form that outlasts a refresh
    struct buffer search;
    bool is_typing, by_total, is_paused, shows_all_time, has_moved;
};

void pages_list_functions(struct browser *browser);
void pages_note_cursor(struct browser *browser);
// Writes the current page to the sheet, and returns the line to show first.
size_t pages_write_sheet(struct browser *browser);
// The frames that the next press of their key shows.
enum frame_choice pages_next_frames(const struct browser *browser);
size_t pages_body_height(void);
void pages_draw(struct browser *browser);
