#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"
#include "views/health.h"
#include "views/report.h"
#include "views/tree_text.h"

enum {
    OVERVIEW_ROWS = 15,
    OVERVIEW_LEAVES = 5,
    OVERVIEW_CALLERS = 6,
    DEEPEST_TREE = 20000,
    NAME_COLUMN = 28,
    WIDEST_NAME = 48,
};

static void print_heading(struct printer *printer, const struct selection *selection,
                          const char *title, const char *hint)
{
    print_newline(printer);
    print(printer, STYLE_HEADING, "%s", title);
    print(printer, STYLE_FAINT, "  %sshares of %s ", hint,
          selection->is_filtered ? "the chosen" : "all");
    if (selection->has_classes)
        print(printer, STYLE_FAINT, "%s",
              selection_format_weight(selection, selection->total.weight).text);
    else
        print(printer, STYLE_FAINT, "%s sample%s", text_count(selection->total.samples).text,
              text_plural(selection->total.samples));
    print_newline(printer);
}

static void print_other_events(struct printer *printer, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    if (profile->events.count <= 2)
        return;
    const char *separator = "Also recorded:";
    for (uint32_t row = 1; row < profile->events.count; row++) {
        if (row == selection->event)
            continue;
        print(printer, STYLE_FAINT, "%s `-e %s`", separator,
              profile_text(profile, profile->events.items[row].name).data);
        separator = ",";
    }
    print_newline(printer);
}

static void print_summary(struct printer *printer, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    print_span(printer, STYLE_HEADING,
               profile_text(profile, profile_fact(profile, FACT_COMMAND)->text),
               printer->width ? printer->width - 1 : 200);
    print_newline(printer);

    uint64_t count = selection->total.samples, all = profile_count_samples(profile, 0);
    print(printer, STYLE_PLAIN, "%s", text_count(count).text);
    if (count != all)
        print(printer, STYLE_PLAIN, " of %s", text_count(all).text);
    print(printer, STYLE_PLAIN, " sample%s of %s", text_plural(all),
          profile_text(profile, profile->events.items[selection->event].name).data);
    uint64_t frequency = profile_fact(profile, FACT_FREQUENCY)->number;
    if (selection->has_classes)
        print(printer, STYLE_PLAIN, ", which stand for %s,",
              selection_format_weight(selection, selection->total.weight).text);
    else if (frequency)
        print(printer, STYLE_PLAIN, " at %s Hz", text_count(frequency).text);
    uint64_t start = profile_fact(profile, FACT_START)->number;
    uint64_t end = profile_fact(profile, FACT_END)->number;
    if (end > start)
        print(printer, STYLE_PLAIN, " over %.2f s", (double)(end - start) / SECOND);
    if (!selection->has_classes)
        print(printer, STYLE_PLAIN, ", unwound by %s",
              profile_text(profile, profile_fact(profile, FACT_UNWIND)->text).data);
    print_newline(printer);
    print_other_events(printer, selection);
    if (profile_fact(profile, FACT_WALL)->number && count && !selection->has_classes) {
        uint64_t off = selection->off_cpu.weight, on = selection->total.weight - off;
        print(printer, STYLE_PLAIN, "Threads' time: %.2f s on the CPU (%s), %.2f s off it (%s)",
              (double)on / SECOND, text_percent(on, on + off).text, (double)off / SECOND,
              text_percent(off, on + off).text);
        print_newline(printer);
    }
}

static void print_health(struct printer *printer, const struct selection *selection,
                         struct health *health)
{
    uint64_t total = selection->total.samples;
    AUTO_FREE char *figures = memory_format(
        "%s%s%s named; stacks %s complete, %s truncated, %s broken; %s lost",
        buffer_text(&health->headline), health->headline.count ? "; " : "",
        text_percent(health->named, total).text,
        text_percent(health->stacks[STACK_COMPLETE], total).text,
        text_percent(health->stacks[STACK_TRUNCATED], total).text,
        text_percent(health->stacks[STACK_BROKEN], total).text, text_count(health->lost).text);
    print(printer, STYLE_PLAIN, "Health: ");
    print_paragraph(printer, STYLE_PLAIN, span_of(figures));
    vec_each (finding, &health->findings) {
        enum style style = finding->is_minor ? STYLE_FAINT : STYLE_WARNING;
        print(printer, style, finding->is_minor ? "  - " : "  ! ");
        print_paragraph(printer, style, span_of(finding->text));
    }
}

void report_print_activities(struct printer *printer, const struct selection *selection)
{
    tally rows = {0};
    tally_build(&rows, selection, LABEL_ACTIVITY);
    print(printer, STYLE_PLAIN, "Activity:");
    vec_each (row, &rows)
        print(printer, STYLE_PLAIN, "%s %s %s", row > rows.items ? "," : "",
              text_percent(row->self.weight, selection->total.weight).text,
              activity_names[row->label.id]);
    print_newline(printer);
    vec_deinit(&rows);
}

static void print_frame_choice(struct printer *printer, const struct selection *selection)
{
    static const char *const notes[] = {
        [FRAMES_ALL] =
            "Frames: all. `--frames language` shows only those in the program's language.",
        [FRAMES_LANGUAGE] =
            "Frames: language only, so native code counts for its caller. `--frames all` shows "
            "every frame, and `--frames own` leaves out dependencies.",
        [FRAMES_OWN] = "Frames: your own only, so all else counts for its caller. `--frames "
                       "language` adds dependencies.",
    };
    if (selection->frames != FRAMES_ALL || selection->in_language.samples)
        print_paragraph(printer, STYLE_FAINT, span_of(notes[selection->frames]));
}

static uint64_t least_weight(const struct selection *selection,
                             const struct report_options *options, double default_percent)
{
    double percent = options->percent_limit >= 0 ? options->percent_limit
                     : options->is_full          ? 0
                                                 : default_percent;
    return MAX((uint64_t)((double)selection->total.weight * percent / 100), 1);
}

static void print_rows(struct printer *printer, const struct selection *selection,
                       const tally *rows, const char *noun)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    size_t most = printer->width ? MAX(printer->width, 80) - NAME_COLUMN - 24 : 0;
    size_t name_width = strlen(noun);
    vec_each (row, rows) {
        label_describe(selection, row->label, &text);
        size_t width = text_width(buffer_span(&text.name));
        name_width = MAX(name_width, MIN(width, most ? most : WIDEST_NAME));
    }
    print(printer, STYLE_FAINT, "   Self   Total %9s  %s",
          !selection->has_classes           ? "Samples"
          : selection_is_of_time(selection) ? "Waited"
                                            : "Bytes",
          noun);
    print_newline(printer);
    vec_each (row, rows) {
        label_describe(selection, row->label, &text);
        print_share(printer, row->self.weight, selection->total.weight);
        print_padding(printer, 8);
        print_share(printer, row->total.weight, selection->total.weight);
        print(printer, STYLE_PLAIN, " %9s  ",
              selection->has_classes ? selection_format_weight(selection, row->self.weight).text
                                     : text_count(row->self.samples).text);
        size_t name_column = printer->column;
        print_label_name(printer, &text, most);
        mark_dependency(&text);
        if (text.place.count) {
            print_padding(printer, MAX(printer->column, name_column + name_width) + 2);
            print_span(printer, STYLE_FAINT, buffer_span(&text.place),
                       printer->width > printer->column ? printer->width - printer->column - 1 : 0);
        }
        print_newline(printer);
    }
}

static void print_table(struct printer *printer, const struct selection *selection,
                        const struct report_options *options, tally rows, bool is_overview)
{
    static const char *const nouns[][2] = {
        [LABEL_FUNCTION] = {"Hot functions", "Function"},
        [LABEL_LINE] = {"Hot lines", "Line"},
        [LABEL_TIER] = {"Tiers", "Tier"},
        [LABEL_MODULE] = {"Modules", "Module"},
        [LABEL_THREAD] = {"Threads", "Thread"},
        [LABEL_PROCESS] = {"Processes", "Process"},
        [LABEL_ACTIVITY] = {"Activities", "Activity"},
        [LABEL_CLASS] = {"Classes", "Class"},
        [LABEL_ORIGIN] = {"Origins", "Origin"},
    };
    size_t count = rows.count, most = options->row_limit ? options->row_limit
                                      : is_overview      ? OVERVIEW_ROWS
                                                         : SIZE_MAX;
    uint64_t least = least_weight(selection, options, is_overview ? 0.1 : 0);
    rows.count = 0;
    for (size_t i = 0; i < count && rows.count < most; i++) {
        const struct tally_row *row = &rows.items[i];
        if ((is_overview ? row->self : row->total).weight >= least || i == 0)
            rows.items[rows.count++] = *row;
    }
    print_heading(printer, selection, nouns[options->grouping][0], "");
    print_rows(printer, selection, &rows, nouns[options->grouping][1]);
    if (rows.count < count) {
        print_padding(printer, NAME_COLUMN - 1);
        print(printer, STYLE_FAINT, "and %s more%s", text_count(count - rows.count).text,
              !is_overview                       ? ""
              : options->grouping == LABEL_CLASS ? " (`-s class` lists all)"
                                                 : " (--functions lists all)");
        print_newline(printer);
    }
}

static bool has_users_jit_code(const struct selection *selection, const call_tree *tree,
                               uint64_t least)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    for (size_t node = 1; node < tree->count && !tree_never_folds(selection, &text); node++) {
        if (tree->items[node].total.weight >= least)
            label_describe(selection, tree->items[node].label, &text);
    }
    return tree_never_folds(selection, &text);
}

enum { TOP_DOWN = TREE_TOP_DOWN, BOTTOM_UP = TREE_BOTTOM_UP, TABLE, HEALTH, PART_COUNT };

// What a report works out before it prints anything. Each part takes a pass over all the stacks.
struct report {
    const struct selection *selection;
    const struct report_options *options;
    bool is_overview;
    bool shows[PART_COUNT];
    call_tree trees[TABLE];
    tally rows;
    struct health health;
};

static void report_deinit(struct report *report)
{
    vec_deinit(&report->trees[TOP_DOWN]);
    vec_deinit(&report->trees[BOTTOM_UP]);
    vec_deinit(&report->rows);
    health_deinit(&report->health);
}

static uint64_t least_weight_in_trees(const struct report *report)
{
    return least_weight(report->selection, report->options, report->is_overview ? 2 : 0.5);
}

static void work_out(void *context, size_t part)
{
    struct report *report = context;
    if (part == HEALTH)
        health_init(&report->health, report->selection);
    else if (part == TABLE && report->shows[part])
        tally_build(&report->rows, report->selection, report->options->grouping);
    else if (report->shows[part])
        call_tree_build(&report->trees[part], report->selection, report->options->grouping,
                        (enum tree_direction)part, least_weight_in_trees(report));
}

static void print_tree(struct printer *printer, const struct report *report,
                       enum tree_direction direction)
{
    const struct selection *selection = report->selection;
    const struct report_options *options = report->options;
    const call_tree *tree = &report->trees[direction];
    bool is_brief = report->is_overview && direction == TREE_BOTTOM_UP;
    struct tree_limits limits = {
        .least_weight = least_weight_in_trees(report),
        .most_roots = options->row_limit ? options->row_limit
                      : is_brief         ? OVERVIEW_LEAVES
                                         : SIZE_MAX,
        .most_depth = is_brief ? OVERVIEW_CALLERS : DEEPEST_TREE,
    };
    limits.folds_runtime_frames =
        !options->is_full && has_users_jit_code(selection, tree, limits.least_weight);
    if (direction == TREE_TOP_DOWN)
        print_heading(printer, selection, "Top-down", "each function, then what it calls; ");
    else
        print_heading(printer, selection, "Bottom-up", "each hot function, then what called it; ");
    tree_print(printer, selection, tree, limits);
}

static void print_classes(struct printer *printer, const struct report *report)
{
    struct report_options options = *report->options;
    options.grouping = LABEL_CLASS;
    tally rows = {0};
    tally_build(&rows, report->selection, LABEL_CLASS);
    print_table(printer, report->selection, &options, rows, report->is_overview);
    vec_deinit(&rows);
}

void report_print_health(struct printer *printer, const struct selection *selection)
{
    CLEANUP(health_deinit) struct health health;
    health_init(&health, selection);
    print_summary(printer, selection);
    print_health(printer, selection, &health);
}

void report_print(struct printer *printer, const struct selection *selection,
                  const struct report_options *options)
{
    if (!selection->total.samples) {
        report_print_health(printer, selection);
        if (selection->is_filtered) {
            print(printer, STYLE_WARNING, "No sample passes the filters.");
            print_newline(printer);
        }
        return;
    }
    bool has_choice = options->shows_table || options->shows_top_down || options->shows_bottom_up;
    bool shows_all = !has_choice && options->grouping == LABEL_FUNCTION;
    CLEANUP(report_deinit)
    struct report report = {
        selection,
        options,
        .is_overview = shows_all && !options->is_full,
        .shows = {[TOP_DOWN] = options->shows_top_down || shows_all,
                  [BOTTOM_UP] = options->shows_bottom_up || shows_all,
                  [TABLE] = options->shows_table || !has_choice},
    };
    parallel_each(PART_COUNT, work_out, &report);
    print_summary(printer, selection);
    print_health(printer, selection, &report.health);
    if (shows_all && !selection->has_classes) {
        report_print_activities(printer, selection);
        print_frame_choice(printer, selection);
    }
    if (report.shows[TABLE])
        print_table(printer, selection, options, report.rows, report.is_overview);
    if (shows_all && selection->has_classes)
        print_classes(printer, &report);
    if (report.shows[TOP_DOWN])
        print_tree(printer, &report, TREE_TOP_DOWN);
    if (report.shows[BOTTOM_UP])
        print_tree(printer, &report, TREE_BOTTOM_UP);
}
