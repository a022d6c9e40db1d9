#include "tui/pages.h"

#include "base/cursor.h"
#include "base/text.h"
#include "views/annotate.h"
#include "views/health.h"
#include "views/report.h"
#include "views/tree_text.h"

enum { HEADER_LINES = 4, FOOTER_LINES = 1, SMALLEST_BRANCH = 200, DEEPEST_BRANCH = 200 };

size_t pages_body_height(void)
{
    return MAX(screen_height(), HEADER_LINES + FOOTER_LINES + 1) - HEADER_LINES - FOOTER_LINES;
}

enum frame_choice pages_next_frames(const struct browser *browser)
{
    static const enum frame_choice next[] = {
        [FRAMES_LANGUAGE] = FRAMES_ALL, [FRAMES_ALL] = FRAMES_OWN, [FRAMES_OWN] = FRAMES_LANGUAGE};
    return browser->selection.language->has_frames ? next[browser->selection.frames] : FRAMES_ALL;
}

// Leaves the name and the place together in `text->name`.
static void identify(const struct browser *browser, struct label label, struct label_text *text)
{
    label_describe(&browser->selection, (struct label){label.kind, label.id, false}, text);
    buffer_format(&text->name, " %s", buffer_text(&text->place));
}

static int largest_total_first(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight)
                                              : COMPARE(a->label.id, b->label.id);
}

void pages_note_cursor(struct browser *browser)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    if (browser->cursor < browser->rows.count)
        identify(browser, browser->rows.items[browser->cursor].label, &text);
    browser->chosen.count = 0;
    buffer_append(&browser->chosen, text.name.items, text.name.count);
}

// The cursor stays with its function, or if that is gone, on the first.
void pages_list_functions(struct browser *browser)
{
    tally *rows = &browser->rows;
    rows->count = 0;
    tally_build(rows, &browser->selection, LABEL_FUNCTION);
    if (browser->by_total)
        vec_sort(rows, largest_total_first);
    CLEANUP(label_text_deinit) struct label_text text = {0};
    size_t kept = browser->cursor = 0;
    bool follows = browser->has_moved || browser->page != PAGE_FUNCTIONS;
    vec_each (row, rows) {
        identify(browser, row->label, &text);
        if (!strcasestr(buffer_text(&text.name), buffer_text(&browser->search)))
            continue;
        if (follows && span_same(buffer_span(&text.name), buffer_span(&browser->chosen)))
            browser->cursor = kept, follows = false;
        rows->items[kept++] = *row;
    }
    rows->count = kept;
    if (browser->page == PAGE_FUNCTIONS)
        pages_note_cursor(browser);
    else if (follows)
        browser->cursor = kept;
}

// Cuts each stack at the function, so that it is the root of the tree.
static void print_relatives(struct printer *printer, const struct browser *browser,
                            struct label function)
{
    const struct selection *selection = &browser->selection;
    bool shows_callers = browser->page == PAGE_CALLERS;
    call_tree tree = {0};
    call_tree_build_around(&tree, selection, function,
                           shows_callers ? TREE_BOTTOM_UP : TREE_TOP_DOWN);
    uint64_t weight = browser->rows.items[browser->cursor].total.weight;
    tree_print(printer, selection, &tree,
               (struct tree_limits){.least_weight = MAX(weight / SMALLEST_BRANCH, 1),
                                    .most_roots = 1,
                                    .most_depth = DEEPEST_BRANCH});
    vec_deinit(&tree);
}

static void print_code(struct printer *printer, const struct browser *browser,
                       const struct tally_row *row)
{
    CLEANUP(annotation_deinit) struct annotation annotation;
    annotation_init_for(&annotation, selection_with_all_frames(&browser->selection),
                        (struct match){row->label.id, row->self, row->total});
    annotate_print(printer, &annotation, browser->source->sources,
                   &(struct annotate_options){.by_line = browser->page == PAGE_LINES});
}

// Rows of code begin with a style and a share.
static size_t find_hottest_line(const struct sheet *sheet)
{
    size_t hottest = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < sheet->lines.count; i++) {
        struct cursor line = cursor_over(sheet->lines.items[i]);
        if (cursor_accept(&line, "\033["))
            cursor_until(&line, 'm');
        bool is_indented = cursor_blanks(&line);
        uint64_t share = cursor_decimal(&line);
        if (is_indented && cursor_accept(&line, ".") && share > most)
            most = share, hottest = i;
    }
    return hottest;
}

size_t pages_write_sheet(struct browser *browser)
{
    if (browser->page == PAGE_FUNCTIONS)
        return 0;
    struct printer *printer = sheet_begin(&browser->sheet);
    bool is_code = browser->page == PAGE_CODE || browser->page == PAGE_LINES;
    if (browser->page == PAGE_HEALTH)
        report_print_health(printer, &browser->selection);
    else if (browser->cursor >= browser->rows.count)
        print(printer, STYLE_FAINT, "The function has no samples in this time.");
    else if (is_code && selection_is_placeholder(&browser->selection,
                                                 browser->rows.items[browser->cursor].label.id))
        print(printer, STYLE_FAINT, "This stands for many functions. Press f to see them.");
    else if (is_code)
        print_code(printer, browser, &browser->rows.items[browser->cursor]);
    else
        print_relatives(printer, browser, browser->rows.items[browser->cursor].label);
    sheet_end(&browser->sheet);
    size_t hottest = is_code ? find_hottest_line(&browser->sheet) : 0, height = pages_body_height();
    return hottest + 2 < height ? 0 : hottest - height / 2;
}

static void print_status(struct printer *printer, const struct browser *browser)
{
    const struct selection *selection = &browser->selection;
    const struct browser_source *source = browser->source;
    print_span(printer, STYLE_HEADING,
               profile_text(source->profile, profile_fact(source->profile, FACT_COMMAND)->text),
               printer->width);
    print_newline(printer);
    if (source->refresh)
        print(printer, STYLE_JIT, "%s: ",
              source->has_ended    ? "Ended"
              : browser->is_paused ? "Paused"
                                   : "Live");
    uint64_t count = selection->total.samples;
    print(printer, STYLE_PLAIN, "%s sample%s", text_count(count).text, text_plural(count));
    if (selection->from && source->refresh)
        print(printer, STYLE_PLAIN, " in the last %d s", BROWSER_RECENT_SECONDS);
    if (selection->cpu)
        print(printer, STYLE_PLAIN, selection->cpu == CPU_ON ? " on the CPU" : " off the CPU");
    CLEANUP(health_deinit) struct health health;
    health_init(&health, selection);
    // The line has room for one of the two, and the health page has both.
    if (health.reaches.count)
        print(printer, STYLE_FAINT, "  %s of %s in language frames",
              text_percent(health.reaches.items->reached, health.reaches.items->samples).text,
              health.reaches.items->runtime->name);
    else
        print(printer, STYLE_FAINT, "  %s named, %s complete",
              text_percent(health.named, count).text,
              text_percent(health.stacks[STACK_COMPLETE], count).text);
    size_t warnings = 0;
    vec_each (finding, &health.findings)
        warnings += !finding->is_minor;
    if (warnings && count)
        print(printer, STYLE_WARNING, "  %zu warning%s (h)", warnings, text_plural(warnings));
    print_newline(printer);
    report_print_activities(printer, selection);
}

static void print_title(struct printer *printer, const struct browser *browser)
{
    static const char *const titles[] = {[PAGE_CODE] = "Code of",
                                         [PAGE_LINES] = "Lines of",
                                         [PAGE_CALLERS] = "Callers of",
                                         [PAGE_CALLEES] = "Callees of"};
    if (browser->page == PAGE_FUNCTIONS)
        print(printer, STYLE_SOURCE,
              browser->by_total ? "   Self  *Total  Function" : "  *Self   Total  Function");
    else if (browser->page == PAGE_HEALTH)
        print(printer, STYLE_SOURCE, "Health");
    else
        print(printer, STYLE_SOURCE, "%s %.*s", titles[browser->page],
              SPAN_ARGS(buffer_span(&browser->chosen)));
    if (browser->page == PAGE_CALLERS || browser->page == PAGE_CALLEES)
        print(printer, STYLE_FAINT, "  shares of all %s samples",
              text_count(browser->selection.total.samples).text);
    if (browser->page == PAGE_FUNCTIONS && browser->selection.frames != pages_next_frames(browser))
        print(printer, STYLE_FAINT, "  %s frames (f shows %s)",
              frame_choice_names[browser->selection.frames],
              frame_choice_names[pages_next_frames(browser)]);
    print_newline(printer);
}

static void print_keys(struct printer *printer, const struct browser *browser)
{
    if (browser->is_typing || (browser->search.count && browser->page == PAGE_FUNCTIONS))
        print(printer, STYLE_HEADING, "/%.*s%s  ", SPAN_ARGS(buffer_span(&browser->search)),
              browser->is_typing ? "_" : "");
    print(printer, STYLE_FAINT, browser->page == PAGE_FUNCTIONS ? "Enter code" : "Esc back");
    print(printer, STYLE_FAINT, "  l lines  c callers  e callees");
    if (browser->page == PAGE_FUNCTIONS)
        print(printer, STYLE_FAINT, "  / find  s sort");
    print(printer, STYLE_FAINT, "  q quit");
    if (browser->source->refresh && !browser->source->has_ended)
        print(printer, STYLE_FAINT, "  p pause  w window");
    if (profile_fact(browser->source->profile, FACT_WALL)->number)
        print(printer, STYLE_FAINT, "  o on/off CPU");
    print(printer, STYLE_FAINT, "  h health");
    print_newline(printer);
}

static void print_rows(struct printer *printer, const struct browser *browser)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    size_t end = MIN(browser->rows.count, browser->first_row + pages_body_height());
    for (size_t i = browser->first_row; i < end; i++) {
        const struct tally_row *row = &browser->rows.items[i];
        label_describe(&browser->selection, row->label, &text);
        print_share(printer, row->self.weight, browser->selection.total.weight);
        print_padding(printer, 8);
        print_share(printer, row->total.weight, browser->selection.total.weight);
        print_padding(printer, 17);
        print_label_name(printer, &text, MAX(printer->width, 40) - 18);
        mark_dependency(&text);
        print(printer, STYLE_FAINT, "  %s", buffer_text(&text.place));
        print_newline(printer);
    }
}

void pages_draw(struct browser *browser)
{
    size_t height = pages_body_height();
    bool is_list = browser->page == PAGE_FUNCTIONS;
    if (is_list)
        browser->first_row = MAX(MIN(browser->first_row, browser->cursor),
                                 MAX(browser->cursor + 1, height) - height);
    browser->first_line =
        MIN(browser->first_line, MAX(browser->sheet.lines.count, height) - height);
    CLEANUP(sheet_deinit) struct sheet frame = {0};
    struct printer *printer = sheet_begin(&frame);
    print_keys(printer, browser);
    print_status(printer, browser);
    print_title(printer, browser);
    if (is_list)
        print_rows(printer, browser);
    sheet_end(&frame);

    screen_clear();
    size_t cursor_row = is_list ? HEADER_LINES + browser->cursor - browser->first_row : SIZE_MAX;
    for (size_t row = 0; row + FOOTER_LINES < frame.lines.count; row++)
        screen_draw(row, frame.lines.items[FOOTER_LINES + row], row == cursor_row);
    for (size_t i = 0;
         !is_list && i < height && browser->first_line + i < browser->sheet.lines.count; i++)
        screen_draw(HEADER_LINES + i, browser->sheet.lines.items[browser->first_line + i], false);
    if (frame.lines.count)
        screen_draw(HEADER_LINES + height, frame.lines.items[0], false);
    screen_show();
}
