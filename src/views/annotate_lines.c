// Source lines alone, file by file, with a little context around those that were sampled.
#include "views/annotate.h"

enum { CONTEXT = 2, LONGEST_GAP = 8, LONGEST_SOURCE_LINE = 200 };

struct sampled_line {
    uint64_t file_weight;
    string_id file;
    uint32_t number;
    struct amount self, callees;
};

typedef VEC(struct sampled_line) sampled_lines;

// The hottest file first, and what has no line last.
static int in_reading_order(const void *left, const void *right)
{
    const struct sampled_line *a = left, *b = right;
    if (!a->number != !b->number)
        return a->number ? -1 : 1;
    if (a->file_weight != b->file_weight)
        return COMPARE(b->file_weight, a->file_weight);
    return COMPARE(map_pair_key(a->file, a->number), map_pair_key(b->file, b->number));
}

static bool has_deoptimized(const struct version_view *view, string_id file, uint32_t line)
{
    vec_each (group, &view->annotation->deoptimizations) {
        if (line && group->file == file && group->line == line)
            return true;
    }
    return false;
}

static void collect(const struct version_view *view, sampled_lines *lines)
{
    CLEANUP(map_deinit) struct map positions = {0};
    CLEANUP(map_deinit) struct map file_weights = {0};
    vec_each (piece, &view->version->pieces) {
        const struct profile_location *location = annotate_location(view->annotation, piece);
        if (!piece->self.samples && !piece->callees.samples && !view->options->is_full &&
            !has_deoptimized(view, location->file, location->line))
            continue;
        string_id file = location->line ? location->file : 0;
        uint64_t key = map_pair_key(file, location->line);
        uint64_t position = map_get(&positions, key);
        if (!position)
            map_set(&positions, key, position = lines->count + 1);
        if (position > lines->count)
            vec_push(lines, (struct sampled_line){.file = file, .number = location->line});
        struct sampled_line *line = &lines->items[position - 1];
        amount_add(&line->self, piece->self);
        amount_add(&line->callees, piece->callees);
        map_set(&file_weights, file, map_get(&file_weights, file) + piece->self.weight);
    }
    vec_each (line, lines)
        line->file_weight = map_get(&file_weights, line->file);
    vec_sort(lines, in_reading_order);
}

static void print_line(const struct version_view *view, const struct source_text *file,
                       const struct sampled_line *line)
{
    AUTO_BUFFER text = {0};
    bool has_text = file && source_text_line(file, line->number, &text);
    if (!has_text && !line->self.samples && !line->callees.samples &&
        !has_deoptimized(view, line->file, line->number))
        return;
    annotate_print_share(view, line->self);
    if (has_text) {
        print(view->printer, STYLE_FAINT, "%5u  ", line->number);
        print_span(view->printer, STYLE_PLAIN, buffer_span(&text), LONGEST_SOURCE_LINE);
    } else if (line->number) {
        struct span path = profile_text(view->annotation->selection->profile, line->file);
        print(view->printer, STYLE_PLAIN, "%.*s:%u", SPAN_ARGS(span_base_name(path)), line->number);
    } else {
        print(view->printer, STYLE_FAINT, "(no line is known for this code)");
    }
    annotate_print_callees(view, line->callees);
    annotate_print_deoptimizations(view, line->file, line->number);
    print_newline(view->printer);
}

static void print_context(const struct version_view *view, const struct source_text *file,
                          uint64_t first, uint64_t end)
{
    for (uint64_t number = first; file && number < end && number <= file->lines.count; number++)
        print_line(view, file,
                   &(struct sampled_line){.file = file->recorded_path, .number = (uint32_t)number});
}

void annotate_print_lines(const struct version_view *view)
{
    struct printer *printer = view->printer;
    sampled_lines lines = {0};
    collect(view, &lines);
    uint64_t next = 1; // the first line of this file that is not yet printed
    vec_each (line, &lines) {
        const struct source_text *file =
            line->number ? source_library_get(view->sources, line->file) : NULL;
        bool starts_file = line == lines.items || line[-1].file != line->file;
        uint64_t first = line->number - MIN(line->number, CONTEXT);
        if (file && (starts_file || (first > next + LONGEST_GAP && file->lines.count &&
                                     !view->options->is_full))) {
            print_padding(printer, 9);
            if (starts_file)
                print_span(printer, STYLE_SOURCE,
                           profile_text(view->annotation->selection->profile, line->file), 0);
            else
                print(printer, STYLE_FAINT, "    %s", printer_glyph(printer, "⋮", ":"));
            print_newline(printer);
            next = first;
        }
        print_context(view, file, next, line->number);
        print_line(view, file, line);
        next = (uint64_t)line->number + 1 + CONTEXT;
        if (line != vec_last(&lines) && line[1].file == line->file)
            next = MIN(next, line[1].number);
        print_context(view, file, (uint64_t)line->number + 1, next);
    }
    vec_deinit(&lines);
}
