#include "tui/browser.h"

#include "base/clock.h"
#include "base/text.h"
#include "tui/pages.h"

#include <limits.h>
#include <unistd.h>
#include <wchar.h>

enum { REFRESH_MS = 250 };

bool browser_check_terminal(struct error *error)
{
    return (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) ||
           error_set(error, "this view needs a terminal. For text, use `jitscope report`.");
}

static bool select_samples(struct browser *browser, struct error *error)
{
    const struct browser_source *source = browser->source;
    struct filter filter = source->filter;
    uint64_t length = profile_fact(source->profile, FACT_END)->number -
                      profile_fact(source->profile, FACT_START)->number;
    if (source->refresh && !source->has_ended && !browser->shows_all_time && (int64_t)length > 0)
        filter.from = length - MIN(length, BROWSER_RECENT_SECONDS * SECOND);
    selection_deinit(&browser->selection);
    if (!selection_init(&browser->selection, source->profile, &filter, error))
        return false;
    pages_list_functions(browser);
    pages_write_sheet(browser);
    return true;
}

static void open_page(struct browser *browser, enum page_kind page)
{
    browser->page = page;
    browser->has_moved |= page != PAGE_FUNCTIONS && page != PAGE_HEALTH;
    pages_list_functions(browser);
    browser->first_line = pages_write_sheet(browser);
}

static void move_by(struct browser *browser, int64_t distance)
{
    bool is_list = browser->page == PAGE_FUNCTIONS;
    size_t *position = is_list ? &browser->cursor : &browser->first_line;
    int64_t count = (int64_t)(is_list ? browser->rows.count : browser->sheet.lines.count);
    *position = (size_t)MAX(MIN((int64_t)*position + distance, count - 1), 0);
    if (is_list) {
        browser->has_moved = true;
        pages_note_cursor(browser);
    }
}

static void type(struct browser *browser, int key)
{
    struct buffer *search = &browser->search;
    char bytes[MB_LEN_MAX];
    size_t size = key >= ' ' && key < KEY_OTHER ? wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0}) : 0;
    if (key == KEY_RUB_OUT && search->count)
        search->count = text_offset_of_character(buffer_span(search),
                                                 text_character_count(buffer_span(search)) - 1);
    else if (key == KEY_BACK)
        search->count = 0;
    else if (size <= sizeof bytes)
        buffer_append(search, bytes, size);
    browser->is_typing = key != KEY_GO_IN && key != KEY_BACK;
    browser->has_moved = false;
    pages_list_functions(browser);
}

static bool take_movement(struct browser *browser, int key)
{
    int page = (int)pages_body_height();
    const int moves[][3] = {
        {KEY_LINE_UP, 'k', -1},     {KEY_LINE_DOWN, 'j', 1},   {KEY_PAGE_UP, 'b', -page},
        {KEY_PAGE_DOWN, ' ', page}, {KEY_TOP, 'g', INT32_MIN}, {KEY_BOTTOM, 'G', INT32_MAX},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(moves); i++) {
        if (key == moves[i][0] || key == moves[i][1]) {
            move_by(browser, moves[i][2]);
            return true;
        }
    }
    return false;
}

static bool take_page(struct browser *browser, int key)
{
    static const int keys[] = {
        [PAGE_FUNCTIONS] = KEY_BACK, [PAGE_CODE] = KEY_GO_IN, [PAGE_LINES] = 'l',
        [PAGE_CALLERS] = 'c',        [PAGE_CALLEES] = 'e',    [PAGE_HEALTH] = 'h'};
    for (enum page_kind page = 0; page < ARRAY_LENGTH(keys); page++) {
        if (key != keys[page])
            continue;
        if (key == KEY_BACK && browser->page == PAGE_FUNCTIONS)
            browser->search.count = 0;
        open_page(browser, page);
        return true;
    }
    return false;
}

// Returns whether the samples must be selected again.
static bool take_key(struct browser *browser, int key)
{
    struct browser_source *source = browser->source;
    if (take_movement(browser, key) || take_page(browser, key))
        return false;
    switch (key) {
    case '/':
        open_page(browser, PAGE_FUNCTIONS);
        browser->is_typing = true;
        return false;
    case 'p':
        browser->is_paused = !browser->is_paused;
        return false;
    case 's':
        browser->by_total = !browser->by_total;
        browser->has_moved = false;
        return true;
    case 'f':
        source->filter.frames = pages_next_frames(browser);
        return true;
    case 'w':
        browser->shows_all_time = !browser->shows_all_time;
        return true;
    case 'o':
        if (profile_fact(source->profile, FACT_WALL)->number)
            source->filter.cpu = (source->filter.cpu + 1) % (CPU_OFF + 1);
        return true;
    default:
        return key == KEY_OTHER; // which may be a new size
    }
}

static void browser_deinit(struct browser *browser)
{
    selection_deinit(&browser->selection);
    vec_deinit(&browser->rows);
    sheet_deinit(&browser->sheet);
    buffer_deinit(&browser->chosen);
    buffer_deinit(&browser->search);
}

static bool browse(struct browser_source *source, struct error *error)
{
    CLEANUP(browser_deinit) struct browser browser = {.source = source};
    bool is_sound = select_samples(&browser, error);
    for (bool has_changed = true; is_sound;) {
        if (memory_shortage_count())
            memory_fail();
        if (has_changed)
            pages_draw(&browser);
        int key = screen_read_key(source->refresh ? REFRESH_MS : -1);
        if (key == KEY_GONE || (key == 'q' && !browser.is_typing))
            break;
        bool is_stale = false;
        if (key == KEY_NONE)
            is_stale = source->refresh && !browser.is_paused && source->refresh(source);
        else if (browser.is_typing)
            type(&browser, key);
        else
            is_stale = take_key(&browser, key);
        is_sound = !is_stale || select_samples(&browser, error);
        has_changed = is_stale || key != KEY_NONE;
    }
    return is_sound;
}

bool browser_run(struct browser_source *source, struct error *error)
{
    if (!screen_open(error))
        return false;
    ON_OUT_OF_MEMORY {
        screen_close();
        memory_fail();
    }
    bool is_sound = browse(source, error);
    screen_close();
    return is_sound;
}
