// In the text, only a line with an added or a removed instruction begins with + or -.
#include "views/category.h"
#include "views/code_diff.h"
#include "views/json.h"

enum { CONTEXT = 3, WARM_SHARE = 100, SHORTEST_FOLD = 4, TEXT_COLUMN = 35, PLACE_COLUMN = 80 };

static const struct profile *profile_of(const struct code_side *side)
{
    return side->annotation.selection->profile;
}

static struct span name_of(const struct code_side *side, uint32_t function)
{
    return profile_text(profile_of(side), profile_of(side)->functions.items[function].name);
}

static const struct profile_code *code_of(const struct code_side *side)
{
    return &profile_of(side)->codes.items[side->version->code];
}

static void print_side(struct printer *printer, const struct code_side *side, const char *title)
{
    const struct annotation *annotation = &side->annotation;
    const struct profile_code *code = code_of(side);
    print(printer, STYLE_HEADING, "%s  %s", title,
          name_of(side, annotation->matches.items->function).data);
    if (code->function != annotation->matches.items->function)
        print(printer, STYLE_HEADING, ", inlined into %s", name_of(side, code->function).data);
    struct amount self = side->version->self;
    print(printer, STYLE_PLAIN, "  %s, %s bytes, %s sample%s (%s of the profile)",
          tier_name_of(profile_of(side), code).data, text_count(code->size).text,
          text_count(self.samples).text, text_plural(self.samples),
          text_percent(self.weight, annotation->selection->total.weight).text);
    print_newline(printer);
    if (side->version != annotation->versions.items) {
        print(printer, STYLE_WARNING, "     A hotter version has no machine code: %.*s.",
              SPAN_ARGS(annotation->versions.items->problem));
        print_newline(printer);
    }
}

static void print_inlined(struct printer *printer, const struct code_side *side, const char *title)
{
    AUTO_BUFFER names = {0};
    vec_each (function, &side->only_inlined)
        buffer_format(&names, "%s%s", names.count ? ", " : "", name_of(side, *function).data);
    if (!names.count)
        return;
    print(printer, STYLE_HEADING, "Inlined only in the %s: ", title);
    print_paragraph(printer, STYLE_PLAIN, buffer_span(&names));
}

static bool is_changed(const struct code_row *row)
{
    return !row->pieces[DIFF_OLD] || !row->pieces[DIFF_NEW];
}

static void print_counts(struct printer *printer, const struct code_diff *diff)
{
    size_t counts[2] = {0};
    uint64_t weights[2] = {0};
    vec_each (row, &diff->rows) {
        int side = row->pieces[DIFF_OLD] ? DIFF_OLD : DIFF_NEW;
        counts[side] += is_changed(row);
        weights[side] += is_changed(row) ? row->pieces[side]->self.weight : 0;
    }
    size_t same = diff->rows.count - counts[DIFF_OLD] - counts[DIFF_NEW];
    AUTO_BUFFER text = {0};
    if (same == diff->rows.count)
        buffer_format(&text, "All %s instructions are the same, but for addresses and registers.",
                      text_count(same).text);
    else
        buffer_format(
            &text,
            "Instructions: %s the same; %s removed, with %s of the old samples; %s added, "
            "with %s of the new.",
            text_count(same).text, text_count(counts[DIFF_OLD]).text,
            text_percent(weights[DIFF_OLD], diff->sides[DIFF_OLD].version->self.weight).text,
            text_count(counts[DIFF_NEW]).text,
            text_percent(weights[DIFF_NEW], diff->sides[DIFF_NEW].version->self.weight).text);
    print_paragraph(printer, STYLE_PLAIN, buffer_span(&text));
}

static bool is_warm(const struct code_diff *diff, const struct code_row *row)
{
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        const struct annotated_piece *piece = row->pieces[side];
        if (piece && piece->self.samples &&
            piece->self.weight * WARM_SHARE >= diff->sides[side].version->self.weight)
            return true;
    }
    return false;
}

static bool *choose_shown(const struct code_diff *diff, bool is_full)
{
    size_t count = diff->rows.count;
    bool *is_shown = memory_zeroed(count, sizeof *is_shown);
    for (size_t i = 0; i < count; i++) {
        const struct code_row *row = &diff->rows.items[i];
        if (!is_full && !is_changed(row) && !is_warm(diff, row))
            continue;
        for (size_t near = i - MIN(i, CONTEXT); near <= i + CONTEXT && near < count; near++)
            is_shown[near] = true;
    }
    return is_shown;
}

static void format_row(const struct code_diff *diff, const struct code_row *row, int side,
                       struct buffer *text)
{
    text->count = 0;
    annotation_format(&diff->sides[side].annotation, diff->sides[side].version,
                      &row->pieces[side]->piece, SYNTAX_INTEL, true, text);
}

// `last` is the line that was last named, which is not named again.
static void print_row(struct printer *printer, const struct code_diff *diff,
                      const struct code_row *row, struct buffer *last)
{
    int shown = row->pieces[DIFF_NEW] ? DIFF_NEW : DIFF_OLD;
    enum style style = !is_changed(row) ? STYLE_PLAIN : shown == DIFF_NEW ? STYLE_JIT : STYLE_HOT;
    print(printer, style, "%s", !is_changed(row) ? " " : shown == DIFF_NEW ? "+" : "-");
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        const struct annotated_piece *piece = row->pieces[side];
        if (piece && piece->self.samples)
            print_share(printer, piece->self.weight, diff->sides[side].version->self.weight);
        print_padding(printer, 9 + 8 * (size_t)side);
    }
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        AUTO_FREE char *offset =
            row->pieces[side] ? memory_format("0x%x", row->pieces[side]->piece.offset) : NULL;
        print(printer, STYLE_FAINT, "%8s", offset ? offset : "");
    }
    AUTO_BUFFER text = {0};
    format_row(diff, row, shown, &text);
    print_padding(printer, TEXT_COLUMN);
    print_span(printer, style, buffer_span(&text), 0);

    const struct profile *profile = profile_of(&diff->sides[shown]);
    const struct profile_location *location =
        &profile->locations.items[row->pieces[shown]->location];
    text.count = 0;
    buffer_format(&text, "%.*s:%u",
                  SPAN_ARGS(span_base_name(profile_text(profile, location->file))), location->line);
    if (location->line && !span_same(buffer_span(&text), buffer_span(last))) {
        print_padding(printer, MAX(printer->column + 2, PLACE_COLUMN));
        print_span(printer, STYLE_SOURCE, buffer_span(&text), 0);
        last->count = 0;
        buffer_append(last, text.items, text.count);
    }
    print_newline(printer);
}

void code_diff_print(struct printer *printer, const struct code_diff *diff, bool is_full)
{
    print_side(printer, &diff->sides[DIFF_OLD], "Old");
    print_side(printer, &diff->sides[DIFF_NEW], "New");
    print_counts(printer, diff);
    print_inlined(printer, &diff->sides[DIFF_OLD], "old");
    print_inlined(printer, &diff->sides[DIFF_NEW], "new");
    print_newline(printer);
    print(printer, STYLE_FAINT,
          "     Old     New   At old  At new  Shares are of each one's samples");
    print_newline(printer);
    AUTO_FREE bool *is_shown = choose_shown(diff, is_full);
    AUTO_BUFFER last_line = {0};
    for (size_t i = 0; i < diff->rows.count;) {
        size_t end = i;
        while (end < diff->rows.count && !is_shown[end])
            end++;
        if (end - i < SHORTEST_FOLD) {
            print_row(printer, diff, &diff->rows.items[i++], &last_line);
            continue;
        }
        print_padding(printer, TEXT_COLUMN);
        print(printer, STYLE_FAINT, "%s %s cold instructions that are the same",
              printer_glyph(printer, "⋮", ":"), text_count(end - i).text);
        print_newline(printer);
        i = end;
    }
}

static void write_side(struct json *json, const char *key, const struct code_side *side)
{
    json_open_object(json, key);
    json_text(json, "function", name_of(side, code_of(side)->function));
    json_text(json, "tier", tier_name_of(profile_of(side), code_of(side)));
    json_count(json, "size", code_of(side)->size);
    json_count(json, "samples", side->version->self.samples);
    json_open_array(json, "only_inlined");
    vec_each (function, &side->only_inlined)
        json_text(json, NULL, name_of(side, *function));
    json_close_array(json);
    json_close_object(json);
}

void code_diff_write_json(FILE *stream, const struct code_diff *diff)
{
    static const char *const keys[] = {"old", "new"};
    CLEANUP(json_deinit) struct json json;
    json_init(&json, stream);
    json_open_object(&json, NULL);
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++)
        write_side(&json, keys[side], &diff->sides[side]);
    json_open_array(&json, "instructions");
    AUTO_BUFFER text = {0};
    vec_each (row, &diff->rows) {
        json_open_object(&json, NULL);
        for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
            const struct annotated_piece *piece = row->pieces[side];
            if (!piece) {
                json_null(&json, keys[side]);
                continue;
            }
            format_row(diff, row, side, &text);
            json_open_object(&json, keys[side]);
            json_count(&json, "offset", piece->piece.offset);
            json_text(&json, "text", buffer_span(&text));
            json_count(&json, "samples", piece->self.samples);
            json_close_object(&json);
        }
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}
