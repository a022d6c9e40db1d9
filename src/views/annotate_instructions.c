// Instructions with their source lines between them, and the jumps of hot loops drawn.
#include "base/cursor.h"
#include "base/text.h"
#include "views/annotate.h"
#include "views/annotation_counts.h"

enum {
    WARM_SHARE = 300, // one of this many of the version's samples
    CONTEXT = 3,
    SHORTEST_FOLD = 6,
    MOST_LANES = 4,
    MOST_CALLEES = 5,
    MARKED_SHARE = 20, // one of this many of the annotation's samples
    LANES_COLUMN = 18,
    LONGEST_SOURCE_LINE = 160
};

// A jump from piece `last` back to piece `first`.
struct loop {
    size_t first, last;
    size_t lane; // counting outwards from the text
};

struct page {
    const struct version_view *view;
    const struct annotated_piece *pieces;
    size_t count;
    VEC(struct loop) loops;
    size_t lane_count;
    bool *is_shown;
    bool has_marks;
    size_t next_remark;
    struct buffer text;
};

static bool is_warm(const struct page *page, size_t index)
{
    const struct annotated_piece *piece = &page->pieces[index];
    if (!annotation_covers(page->view->annotation, page->view->version->code, piece->location))
        return false;
    return (piece->self.samples &&
            piece->self.weight * WARM_SHARE >= page->view->version->self.weight) ||
           annotate_has_notable_callees(page->view, piece->callees);
}

static int shortest_first(const void *left, const void *right)
{
    const struct loop *a = left, *b = right;
    return a->last - a->first != b->last - b->first
               ? COMPARE(a->last - a->first, b->last - b->first)
               : COMPARE(a->first, b->first);
}

// Compilers also jump back from their slow paths. Those are told from loops by being cold.
static void find_loops(struct page *page)
{
    const struct version *version = page->view->version;
    uint64_t start = page->view->annotation->selection->profile->codes.items[version->code].address;
    for (size_t last = 0; last < page->count; last++) {
        const struct code_piece *piece = &page->pieces[last].piece;
        uint64_t target = piece->instruction.target - start;
        if (piece->instruction.kind == INSTRUCTION_CALL || !piece->instruction.target ||
            target > piece->offset)
            continue;
        size_t first = vec_count_up_to(&version->pieces, piece.offset, target) - 1;
        bool is_drawn = page->view->options->is_full;
        for (size_t i = last + 1; i-- > first && !is_drawn;) {
            if (i < last && instruction_ends_block(&page->pieces[i].piece.instruction))
                break;
            is_drawn = is_warm(page, i);
        }
        // An interrupt is often taken just after the jump.
        if (is_drawn || (piece->instruction.kind == INSTRUCTION_BRANCH && is_warm(page, first)))
            vec_push(&page->loops, (struct loop){first, last, 0});
    }
}

static void assign_lanes(struct page *page)
{
    vec_sort(&page->loops, shortest_first);
    size_t kept = 0;
    vec_each (loop, &page->loops) {
        for (const struct loop *other = page->loops.items; other < page->loops.items + kept;
             other++) {
            if (other->first <= loop->last && loop->first <= other->last)
                loop->lane = MAX(loop->lane, other->lane + 1);
        }
        if (loop->lane < MOST_LANES) {
            page->lane_count = MAX(page->lane_count, loop->lane + 1);
            page->loops.items[kept++] = *loop;
        }
    }
    page->loops.count = kept;
}

static void choose_shown(struct page *page)
{
    for (size_t i = 0; i < page->count; i++) {
        if (!is_warm(page, i) && !page->pieces[i].deoptimization_count &&
            !page->view->options->is_full && page->view->version->bytes.size)
            continue;
        for (size_t near = i - MIN(i, CONTEXT); near <= i + CONTEXT && near < page->count; near++)
            page->is_shown[near] = true;
    }
    vec_each (loop, &page->loops)
        page->is_shown[loop->first] = page->is_shown[loop->last] = true;
    for (size_t start = 0, end; start < page->count; start = end + 1) {
        for (end = start; end < page->count && !page->is_shown[end];)
            end++;
        if (end - start < SHORTEST_FOLD)
            memset(page->is_shown + start, true, end - start);
    }
}

// Draws the lanes for a piece's own row, or for a row that comes just before it.
static void print_lanes(const struct page *page, size_t index, bool is_own_row)
{
    struct printer *printer = page->view->printer;
    print_padding(printer, LANES_COLUMN);
    bool has_arm = false, has_arrow = false;
    for (size_t lane = page->lane_count; lane-- > 0;) {
        const char *glyph = has_arm ? printer_glyph(printer, "─", "-") : " ";
        vec_each (loop, &page->loops) {
            if (loop->lane != lane || index < loop->first || index > loop->last)
                continue;
            if (is_own_row && (index == loop->first || index == loop->last)) {
                glyph = index == loop->first ? printer_glyph(printer, "┌", ",")
                                             : printer_glyph(printer, "└", "`");
                has_arrow |= index == loop->first;
                has_arm = true;
            } else if (index > loop->first) {
                glyph = printer_glyph(printer, "│", "|");
            }
        }
        print(printer, STYLE_FAINT, "%s", glyph);
    }
    if (page->lane_count)
        print(printer, STYLE_FAINT, "%s ",
              has_arrow ? ">"
              : has_arm ? printer_glyph(printer, "─", "-")
                        : " ");
}

static void print_source(struct page *page, size_t index, const struct profile_location *location)
{
    const struct version_view *view = page->view;
    const struct profile *profile = view->annotation->selection->profile;
    struct printer *printer = view->printer;
    print_lanes(page, index, false);
    if (!location->line) {
        print(printer, STYLE_FAINT, "(no line)");
        print_newline(printer);
        return;
    }
    print(printer, STYLE_SOURCE, "%.*s:%u",
          SPAN_ARGS(span_base_name(profile_text(profile, location->file))), location->line);
    for (const struct profile_location *inner = location; inner->caller;
         inner = &profile->locations.items[inner->caller])
        print(printer, STYLE_FAINT, " (%s, inlined at line %u)",
              profile_text(profile, profile->functions.items[inner->function].name).data,
              profile->locations.items[inner->caller].line);
    if (source_text_line(source_library_get(view->sources, location->file), location->line,
                         &page->text)) {
        struct cursor line = cursor_over(buffer_span(&page->text));
        cursor_blanks(&line);
        print_padding(printer, printer->column + 2);
        print_span(printer, STYLE_SOURCE, cursor_rest(&line), LONGEST_SOURCE_LINE);
    }
    annotate_print_deoptimizations(view, location->file, location->line);
    print_newline(printer);
}

// Each comes before the first of its instructions that is shown.
static void print_remarks(struct page *page, size_t index)
{
    const struct version_view *view = page->view;
    const struct code_piece *piece = &page->pieces[index].piece;
    for (; page->next_remark < view->version->remarks.count; page->next_remark++) {
        const struct profile_remark *remark = &view->version->remarks.items[page->next_remark];
        if (remark->offset >= (uint64_t)piece->offset + MAX(piece->size, 1))
            return;
        if ((uint64_t)remark->offset + MAX(remark->size, 1) <= piece->offset)
            continue;
        struct span text = profile_text(view->annotation->selection->profile, remark->text);
        for (struct cursor lines = cursor_over(text); cursor_left(&lines);) {
            print_lanes(page, index, false);
            print(view->printer, STYLE_JIT, "  ; ");
            print_span(view->printer, STYLE_JIT, cursor_until(&lines, '\n'), 0);
            print_newline(view->printer);
        }
    }
}

// What the call's own text does not say already.
static void print_called(struct page *page, size_t index)
{
    const struct version_view *view = page->view;
    const struct profile *profile = view->annotation->selection->profile;
    const struct annotated_piece *piece = &page->pieces[index];
    size_t count = piece->called.count;
    struct span target = annotation_target_name(profile, view->version, &piece->piece);
    for (size_t i = 0; i < count; i++) {
        const struct callee *callee = &piece->called.items[i];
        struct span name = profile_text(profile, profile->functions.items[callee->function].name);
        if (count == 1 && span_same(name, target))
            return;
        print_lanes(page, index + 1, false);
        if (i == MOST_CALLEES && !view->options->is_full) {
            print(view->printer, STYLE_FAINT, "      and %zu more", count - i);
            print_newline(view->printer);
            return;
        }
        print(view->printer, STYLE_FAINT, "    %7s of that in ",
              text_percent(callee->amount.weight, piece->callees.weight).text);
        print_span(view->printer, STYLE_PLAIN, name, 0);
        print_newline(view->printer);
    }
}

// Whether it is blamed for many samples that have a later instruction's address.
static bool is_marked(const struct version_view *view, const struct annotated_piece *piece)
{
    uint64_t gained = piece->self.samples - MIN(piece->self.samples, piece->address_samples);
    return gained > 1 && gained * MARKED_SHARE >= view->annotation->self.samples;
}

static void print_piece(struct page *page, size_t index)
{
    const struct version_view *view = page->view;
    const struct annotated_piece *piece = &page->pieces[index];
    if (is_marked(view, piece)) {
        print_share(view->printer, piece->self.weight, view->annotation->self.weight);
        print(view->printer, STYLE_WARM, " *");
        page->has_marks = true;
    } else {
        annotate_print_share(view, piece->self);
    }
    page->text.count = 0;
    buffer_format(&page->text, "+0x%x", piece->piece.offset);
    print(view->printer, STYLE_FAINT, "%7s", buffer_text(&page->text));
    if (piece->piece.size) {
        print_lanes(page, index, true);
        page->text.count = 0;
        annotation_format(view->annotation, view->version, &piece->piece, view->options->syntax,
                          true, &page->text);
        print(view->printer, piece->piece.is_data ? STYLE_FAINT : STYLE_PLAIN, "  %s",
              buffer_text(&page->text));
    }
    annotate_print_callees(view, piece->callees);
    if (piece->deoptimization_count)
        print(view->printer, STYLE_WARNING, "  %s left here: %s",
              printer_glyph(view->printer, "◀", "<-"),
              deoptimization_reason(view->annotation->selection->profile, piece->reason));
    print_newline(view->printer);
    if (annotate_has_notable_callees(view, piece->callees))
        print_called(page, index);
}

static size_t print_fold(const struct page *page, size_t start)
{
    size_t end = start;
    struct amount folded = {0};
    for (; end < page->count && !page->is_shown[end]; end++)
        amount_add(&folded, page->pieces[end].self);
    annotate_print_share(page->view, folded);
    struct printer *printer = page->view->printer;
    print_lanes(page, start, false);
    print(printer, STYLE_FAINT, "  %s %s %s instructions", printer_glyph(printer, "⋮", ":"),
          text_count(end - start).text,
          annotation_covers(page->view->annotation, page->view->version->code, 0) ? "cold"
                                                                                  : "other");
    print_newline(printer);
    return end;
}

void annotate_print_instructions(const struct version_view *view)
{
    struct page page = {view, view->version->pieces.items, view->version->pieces.count,
                        .text = {0}};
    AUTO_FREE bool *is_shown = page.is_shown = memory_zeroed(page.count, sizeof *page.is_shown);
    if (!page.count)
        return;
    find_loops(&page);
    assign_lanes(&page);
    choose_shown(&page);
    print(view->printer, STYLE_FAINT, "  Share   Offset");
    print_newline(view->printer);
    const struct profile_location *none = view->annotation->selection->profile->locations.items;
    const struct profile_location *current = none;
    for (size_t index = 0; index < page.count;) {
        if (!is_shown[index]) {
            index = print_fold(&page, index);
            current = none;
            continue;
        }
        const struct profile_location *location =
            annotate_location(view->annotation, &page.pieces[index]);
        if (location != current && (location->line || current->line))
            print_source(&page, index, location);
        current = location;
        print_remarks(&page, index);
        print_piece(&page, index++);
    }
    if (page.has_marks) {
        print(view->printer, STYLE_FAINT,
              "        * had just finished when the samples were taken");
        print_newline(view->printer);
    }
    vec_deinit(&page.loops);
    buffer_deinit(&page.text);
}
