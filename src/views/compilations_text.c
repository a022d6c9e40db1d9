#include "profile/lines.h"
#include "views/compilations.h"
#include "views/labels.h"

enum {
    USUAL_LIMIT = 10,
    MOST_COMPILATIONS = 12, // of one function, unless it was named
    FEWEST_SAMPLES = 5,     // of a function
    MOST_INLINED = 3,
    MOST_REASONS = 3, // of one compilation
    WIDEST_TIER = 16,
    TEXT_COLUMN = 11,
};

struct listing {
    struct printer *printer;
    const struct jit_history *history;
    const struct selection *selection;
    const struct profile *profile;
    size_t limit;
    bool is_full, hides_cold;
};

static const char *name_of(const struct listing *listing, uint32_t function)
{
    return profile_text(listing->profile, listing->profile->functions.items[function].name).data;
}

static void print_heading(const struct listing *listing, const char *title, const char *hint)
{
    print_newline(listing->printer);
    print(listing->printer, STYLE_HEADING, "%s", title);
    print(listing->printer, STYLE_FAINT, "  %s", hint);
    print_newline(listing->printer);
}

static void print_rest(const struct listing *listing, size_t count, size_t shown)
{
    if (count <= shown)
        return;
    print_padding(listing->printer, TEXT_COLUMN);
    print(listing->printer, STYLE_FAINT, "and %s more (--full lists all)",
          text_count(count - shown).text);
    print_newline(listing->printer);
}

static void print_findings(const struct listing *listing)
{
    CLEANUP(jit_findings_deinit) jit_findings findings;
    jit_findings_init(&findings, listing->history);
    print_heading(listing, "Findings",
                  findings.count ? "by the time that they cost; some of it overlaps"
                                 : "none: no hot code stayed in a low tier, or was compiled often");
    size_t shown = 0;
    vec_each (finding, &findings) {
        // Those about the whole program are worth a line even if they cost little.
        if (shown >= listing->limit && finding->function)
            continue;
        shown++;
        print(listing->printer, STYLE_WARM, "%9s",
              finding->cost ? selection_format_weight(listing->selection, finding->cost).text
                            : "-");
        print_padding(listing->printer, TEXT_COLUMN);
        print_paragraph(listing->printer, STYLE_PLAIN, span_of(finding->text));
    }
    print_rest(listing, findings.count, shown);
}

static void print_time(const struct listing *listing, uint64_t time, enum time_basis basis,
                       bool is_exact)
{
    AUTO_FREE char *text =
        memory_format("%s%.3f", is_exact ? "" : "~",
                      (double)profile_time_since_start(listing->profile, time) / 1e9);
    print(listing->printer, basis == BY_SAMPLE ? STYLE_FAINT : STYLE_PLAIN, " %9s", text);
}

static void print_inlined(const struct listing *listing, uint32_t code)
{
    function_list functions = {0};
    lines_list_inlined(listing->profile, code, &functions);
    size_t shown = listing->is_full || listing->history->is_of_one_name
                       ? functions.count
                       : MIN(functions.count, MOST_INLINED);
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < shown; i++)
        buffer_format(&text, "%s%s", i ? ", " : "", name_of(listing, functions.items[i]));
    if (shown < functions.count)
        buffer_format(&text, " and %s more", text_count(functions.count - shown).text);
    if (text.count)
        print_padding(listing->printer, listing->printer->column + 2);
    print_paragraph(listing->printer, STYLE_PLAIN, buffer_span(&text));
    vec_deinit(&functions);
}

static void print_reasons(const struct listing *listing, uint32_t code)
{
    deoptimization_list rows = {0};
    vec_each (row, &listing->history->deoptimizations) {
        if (row->code == code)
            vec_push(&rows, *row);
    }
    deoptimization_groups groups = {0};
    deoptimizations_group(listing->profile, rows.items, rows.count, &groups);
    size_t shown = listing->is_full ? groups.count : MIN(groups.count, MOST_REASONS);
    for (size_t i = 0; i < shown; i++) {
        AUTO_BUFFER text = {0};
        buffer_format(&text, "deoptimised");
        if (groups.items[i].count > 1)
            buffer_format(&text, " %s times", text_count(groups.items[i].count).text);
        buffer_format(&text, ": ");
        deoptimization_describe(listing->selection, &groups.items[i], &text);
        print_padding(listing->printer, TEXT_COLUMN + 2);
        print_paragraph(listing->printer, STYLE_WARNING, buffer_span(&text));
    }
    print_rest(listing, groups.count, shown);
    vec_deinit(&groups);
    vec_deinit(&rows);
}

static void print_compilation(const struct listing *listing, const struct compilation *each)
{
    struct printer *printer = listing->printer;
    const struct profile_code *code = &listing->profile->codes.items[each->code];
    print(printer, STYLE_PLAIN, "%9s  ", text_count(each->self.samples).text);
    print_span(printer, each->category == CATEGORY_OPTIMISED ? STYLE_JIT : STYLE_PLAIN,
               tier_name_of(listing->profile, code), WIDEST_TIER);
    print_padding(printer, TEXT_COLUMN + WIDEST_TIER);
    print(printer, STYLE_PLAIN, " %8s",
          code->kind == CODE_JIT && code->size ? text_count(code->size).text : "-");
    print_time(listing, each->from, each->from_basis, each->from_basis == BY_ANNOUNCEMENT);
    print_time(listing, each->until, each->until_basis, each->until_basis == BY_DEOPTIMIZATION);
    print_inlined(listing, each->code);
    print_reasons(listing, each->code);
}

static int largest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

// The weight that puts a compilation among the `count` hottest of its function.
static uint64_t least_shown_weight(const struct function_history *function, size_t count)
{
    AUTO_FREE uint64_t *weights = memory_zeroed(function->count, sizeof *weights);
    for (size_t i = 0; i < function->count; i++)
        weights[i] = function->compilations[i].self.weight;
    vec_sort_items(weights, function->count, sizeof *weights, largest_first);
    return weights[count - 1];
}

static void print_function(const struct listing *listing, const struct function_history *function)
{
    struct printer *printer = listing->printer;
    CLEANUP(label_text_deinit) struct label_text text = {0};
    label_describe(listing->selection, (struct label){LABEL_FUNCTION, function->function, false},
                   &text);
    print_span(printer, STYLE_HEADING, buffer_span(&text.name), 0);
    print(printer, STYLE_FAINT, "  %s%s%s of the samples", buffer_text(&text.place),
          text.place.count ? "  " : "",
          text_percent(function->self.weight, listing->selection->total.weight).text);
    print_newline(printer);
    size_t most = listing->is_full || listing->history->is_of_one_name
                      ? function->count
                      : MIN(function->count, MOST_COMPILATIONS);
    uint64_t least = least_shown_weight(function, most);
    size_t ties = most;
    for (size_t i = 0; i < function->count; i++)
        ties -= function->compilations[i].self.weight > least;
    for (size_t i = 0; i < function->count; i++) {
        uint64_t weight = function->compilations[i].self.weight;
        if (weight > least || (weight == least && ties && ties--))
            print_compilation(listing, &function->compilations[i]);
    }
    print_rest(listing, function->count, most);
}

static void print_functions(const struct listing *listing)
{
    const struct jit_history *history = listing->history;
    if (!history->functions.count) {
        print_heading(listing, "Compilations", "none: no sample is in generated code with a name");
        return;
    }
    print_heading(listing, "Compilations",
                  "in seconds; ~ marks the first or last time that the code was seen running");
    print(listing->printer, STYLE_FAINT, "%9s  %-*s %8s %9s %9s  Inlined", "Samples", WIDEST_TIER,
          "Tier", "Bytes", "From", "Until");
    print_newline(listing->printer);
    size_t shown = 0;
    vec_each (function, &history->functions) {
        bool is_cold = function->self.samples < FEWEST_SAMPLES;
        if (shown == listing->limit || (shown && is_cold && listing->hides_cold))
            break;
        print_function(listing, function);
        shown++;
    }
    print_rest(listing, history->functions.count, shown);
}

static void print_deoptimizations(const struct listing *listing)
{
    const deoptimization_list *rows = &listing->history->deoptimizations;
    AUTO_FREE char *hint = memory_format("%s in all", text_count(rows->count).text);
    print_heading(listing, "Deoptimisations", rows->count ? hint : "none");
    deoptimization_groups groups = {0};
    deoptimizations_group(listing->profile, rows->items, rows->count, &groups);
    for (size_t i = 0; i < MIN(groups.count, listing->limit); i++) {
        const struct deoptimization_group *group = &groups.items[i];
        AUTO_BUFFER text = {0};
        buffer_format(&text, "%s: ",
                      group->function ? name_of(listing, group->function)
                                      : "Code that was gone before it could be read");
        deoptimization_describe(listing->selection, group, &text);
        print(listing->printer, STYLE_PLAIN, "%9s  ", text_count(group->count).text);
        print_paragraph(listing->printer, STYLE_PLAIN, buffer_span(&text));
    }
    print_rest(listing, groups.count, listing->limit);
    vec_deinit(&groups);
}

struct pause_sum {
    string_id kind;
    uint64_t count, total, longest;
};

static int longest_total_first(const void *left, const void *right)
{
    const struct pause_sum *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->kind, b->kind);
}

static void print_pauses(const struct listing *listing)
{
    VEC(struct pause_sum) sums = {0};
    CLEANUP(map_deinit) struct map places = {0};
    vec_each (pause, &listing->history->pauses) {
        size_t place = map_get(&places, pause->row.kind);
        if (!place)
            map_set(&places, pause->row.kind, place = sums.count + 1);
        vec_extend(&sums, place);
        struct pause_sum *sum = &sums.items[place - 1];
        *sum = (struct pause_sum){pause->row.kind, sum->count + 1, sum->total + pause->row.duration,
                                  MAX(sum->longest, pause->row.duration)};
    }
    vec_sort(&sums, longest_total_first);
    print_heading(listing, "Pauses", sums.count ? "by kind" : "none");
    for (size_t i = 0; i < MIN(sums.count, listing->limit); i++) {
        const struct pause_sum *sum = &sums.items[i];
        print(listing->printer, STYLE_PLAIN, "%9s  %s: %s in all, and %s at most",
              text_count(sum->count).text, profile_text(listing->profile, sum->kind).data,
              text_duration(sum->total).text, text_duration(sum->longest).text);
        print_newline(listing->printer);
    }
    print_rest(listing, sums.count, listing->limit);
    vec_deinit(&sums);
}

void compilations_print(struct printer *printer, const struct jit_history *history, size_t limit,
                        bool is_full)
{
    const struct profile *profile = history->selection->profile;
    size_t usual = is_full ? SIZE_MAX : USUAL_LIMIT;
    struct listing listing = {printer,
                              history,
                              history->selection,
                              profile,
                              limit ? limit : usual,
                              is_full,
                              !limit && !is_full && !history->is_of_one_name};
    print_span(printer, STYLE_HEADING,
               profile_text(profile, profile_fact(profile, FACT_COMMAND)->text),
               printer->width ? printer->width - 1 : 200);
    print_newline(printer);
    print_findings(&listing);
    print_functions(&listing);
    if (profile_fact(profile, FACT_JIT_EVENTS)->number || profile->deoptimizations.count > 1 ||
        profile->pauses.count > 1) {
        print_deoptimizations(&listing);
        if (!history->is_of_one_name)
            print_pauses(&listing);
        return;
    }
    print_newline(printer);
    print_paragraph(printer, STYLE_FAINT,
                    span_of("Only code that was sampled is listed. In some runtimes, `record "
                            "--jit-events` adds deoptimisations and pauses."));
}
