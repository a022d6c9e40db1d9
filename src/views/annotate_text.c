#include "base/cursor.h"
#include "base/text.h"
#include "views/annotate.h"
#include "views/annotation_counts.h"
#include "views/labels.h"

#include <inttypes.h>

enum {
    MOST_OTHER_MATCHES = 8,
    MOST_BARE_TITLES = 8,
    MOST_DEOPTIMIZATIONS = 8,
    LONGEST_QUOTED_LINE = 100,
    SMALLEST_SHOWN_SHARE = 200,
    NOTABLE_CALLEE_SHARE = 100
};

const struct profile_location *annotate_location(const struct annotation *annotation,
                                                 const struct annotated_piece *piece)
{
    const struct profile_location *locations = annotation->selection->profile->locations.items;
    uint32_t id = piece->location;
    while (annotation->selection->folds_inlines && locations[id].caller)
        id = locations[id].caller;
    return &locations[id];
}

void annotate_print_share(const struct version_view *view, struct amount amount)
{
    if (amount.samples)
        print_share(view->printer, amount.weight, view->annotation->self.weight);
    print_padding(view->printer, 9);
}

bool annotate_has_notable_callees(const struct version_view *view, struct amount callees)
{
    return callees.samples && (view->options->is_full || callees.weight * NOTABLE_CALLEE_SHARE >=
                                                             view->version->total.weight);
}

void annotate_print_callees(const struct version_view *view, struct amount callees)
{
    if (annotate_has_notable_callees(view, callees))
        print(view->printer, STYLE_WARM, "  (%s of the profile is below here)",
              text_percent(callees.weight, view->annotation->selection->total.weight).text);
}

void annotate_print_deoptimizations(const struct version_view *view, string_id file, uint32_t line)
{
    const struct profile *profile = view->annotation->selection->profile;
    bool is_first = true;
    vec_each (group, &view->annotation->deoptimizations) {
        if (!line || group->file != file || group->line != line)
            continue;
        if (is_first)
            print(view->printer, STYLE_WARNING,
                  "  %s deoptimised:", printer_glyph(view->printer, "◀", "<-"));
        print(view->printer, STYLE_WARNING, "%s %s", is_first ? "" : ";",
              deoptimization_reason(profile, group->reason));
        if (group->count > 1)
            print(view->printer, STYLE_WARNING, " (%s times)", text_count(group->count).text);
        is_first = false;
    }
}

static void print_function(struct printer *printer, const struct selection *selection,
                           uint32_t function, enum style style)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    label_describe(selection, (struct label){LABEL_FUNCTION, function, false}, &text);
    print_span(printer, style, buffer_span(&text.name), 0);
    if (text.place.count)
        print(printer, STYLE_FAINT, "  %s", buffer_text(&text.place));
}

static void print_whole(struct printer *printer, const struct annotation *annotation)
{
    const struct match *chosen = annotation->matches.items;
    bool has_host = false;
    vec_each (version, &annotation->versions)
        has_host |=
            annotation->selection->profile->codes.items[version->code].function != chosen->function;
    print(printer, STYLE_FAINT, "Shares are of the %s sample%s in the code below%s.",
          text_count(annotation->self.samples).text, text_plural(annotation->self.samples),
          has_host ? ", which includes the functions that it was inlined into"
          : annotation->self.samples > chosen->self.samples
              ? ", which includes what was inlined into it"
              : "");
    print_newline(printer);
}

static void print_title(struct printer *printer, const struct annotation *annotation)
{
    const struct selection *selection = annotation->selection;
    const struct match *chosen = annotation->matches.items;
    print_function(printer, selection, chosen->function, STYLE_HEADING);
    print_newline(printer);
    print(printer, STYLE_PLAIN,
          "%s sample%s of its own: %s of the profile, or %s with what it calls",
          text_count(chosen->self.samples).text, text_plural(chosen->self.samples),
          text_percent(chosen->self.weight, selection->total.weight).text,
          text_percent(chosen->total.weight, selection->total.weight).text);
    print_newline(printer);
    size_t others = annotation->matches.count - 1;
    for (size_t i = 1; i <= MIN(others, MOST_OTHER_MATCHES); i++) {
        print(printer, STYLE_FAINT, i == 1 ? "Also matching:" : "");
        print_padding(printer, 14);
        print_share(printer, chosen[i].self.weight, selection->total.weight);
        print_padding(printer, printer->column + 2);
        print_function(printer, selection, chosen[i].function, STYLE_PLAIN);
        print_newline(printer);
    }
    if (others > MOST_OTHER_MATCHES) {
        print_padding(printer, 23);
        print(printer, STYLE_FAINT, "and %zu more", others - MOST_OTHER_MATCHES);
        print_newline(printer);
    }
    if (annotation->self.samples)
        print_whole(printer, annotation);
}

// Such a line is often cold, or in a compilation that is too brief to be shown.
static void print_deoptimizations(struct printer *printer, const struct annotation *annotation,
                                  struct source_library *sources, bool is_full)
{
    const deoptimization_groups *groups = &annotation->deoptimizations;
    if (!groups->count)
        return;
    print_newline(printer);
    print(printer, STYLE_HEADING, "Deoptimisations");
    print_newline(printer);
    AUTO_BUFFER text = {0};
    size_t shown = is_full ? groups->count : MIN(groups->count, MOST_DEOPTIMIZATIONS);
    for (const struct deoptimization_group *group = groups->items; group < groups->items + shown;
         group++) {
        text.count = 0;
        deoptimization_describe(annotation->selection, group, &text);
        print(printer, STYLE_WARNING, "%7s  %s", text_count(group->count).text, buffer_text(&text));
        if (group->line &&
            source_text_line(source_library_get(sources, group->file), group->line, &text)) {
            struct cursor line = cursor_over(buffer_span(&text));
            cursor_blanks(&line);
            print_padding(printer, printer->column + 2);
            print_span(printer, STYLE_SOURCE, cursor_rest(&line), LONGEST_QUOTED_LINE);
        }
        print_newline(printer);
    }
    if (shown < groups->count) {
        print(printer, STYLE_FAINT, "         and %zu more (--full lists all)",
              groups->count - shown);
        print_newline(printer);
    }
}

static bool has_lines(const struct profile *profile, const struct version *version)
{
    profile_each (line, &profile->lines) {
        if (line->code == version->code)
            return true;
    }
    return false;
}

static void print_version_title(const struct version_view *view)
{
    struct printer *printer = view->printer;
    const struct annotation *annotation = view->annotation;
    const struct profile *profile = annotation->selection->profile;
    const struct version *version = view->version;
    const struct profile_code *code = &profile->codes.items[version->code];
    print_newline(printer);
    if (code->function != annotation->matches.items->function)
        print(printer, STYLE_HEADING, "Inlined into %s, ",
              profile_text(profile, profile->functions.items[code->function].name).data);
    print(printer, STYLE_HEADING, "%s",
          code->tier ? profile_text(profile, code->tier).data : code_kind_name(code->kind));
    if (code->size)
        print(printer, STYLE_PLAIN, " code at 0x%" PRIx64 ", %s bytes", code->address,
              text_count(code->size).text);
    uint64_t start = profile_fact(profile, FACT_START)->number;
    if (code->time > start)
        print(printer, STYLE_PLAIN, ", announced at %.2f s", (double)(code->time - start) / 1e9);
    print(printer, STYLE_PLAIN, ": %s sample%s (%s)", text_count(version->self.samples).text,
          text_plural(version->self.samples),
          text_percent(version->self.weight, annotation->self.weight).text);
    if (version->own.samples != version->self.samples)
        print(printer, STYLE_PLAIN, ", %s of them its own", text_count(version->own.samples).text);
    print_newline(printer);
    if (version->problem.size && !view->options->by_line) {
        AUTO_BUFFER text = {0};
        buffer_format(&text, "No machine code: %.*s.", SPAN_ARGS(version->problem));
        print_paragraph(printer, STYLE_WARNING, buffer_span(&text));
    }
    if (code->kind == CODE_JIT && version->bytes.size && !view->options->by_line &&
        profile->functions.items[code->function].file && !has_lines(profile, version))
        print_paragraph(printer, STYLE_FAINT,
                        span_of("No source lines: the runtime keeps none for this code."));
}

// A version that was hardly sampled gets only its title.
static bool is_worth_showing(const struct annotation *annotation, const struct version *version)
{
    const struct version *hottest = annotation->versions.items;
    return version == hottest ||
           (version->within.samples &&
            version->within.weight * SMALLEST_SHOWN_SHARE >= annotation->self.weight) ||
           (version->total.weight * 10 >= hottest->total.weight &&
            (annotation_covers(annotation, version->code, 0) || !hottest->within.samples));
}

void annotate_print(struct printer *printer, const struct annotation *annotation,
                    struct source_library *sources, const struct annotate_options *options)
{
    print_title(printer, annotation);
    print_deoptimizations(printer, annotation, sources, options->is_full);
    size_t bare_count = 0;
    struct amount untitled = {0};
    vec_each (version, &annotation->versions) {
        struct version_view view = {printer, annotation, version, sources, options};
        bool is_bare = !options->is_full && !is_worth_showing(annotation, version);
        if (is_bare && ++bare_count > MOST_BARE_TITLES) {
            amount_add(&untitled, version->self);
            continue;
        }
        print_version_title(&view);
        if (is_bare) {
            print(printer, STYLE_FAINT, "         --full shows it");
            print_newline(printer);
        } else if (options->by_line) {
            annotate_print_lines(&view);
        } else {
            annotate_print_instructions(&view);
        }
    }
    if (bare_count > MOST_BARE_TITLES) {
        print_newline(printer);
        print(printer, STYLE_FAINT, "--full also shows %s more, with %s sample%s.",
              text_count(bare_count - MOST_BARE_TITLES).text, text_count(untitled.samples).text,
              text_plural(untitled.samples));
        print_newline(printer);
    }
}
