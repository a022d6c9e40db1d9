#include "base/clock.h"
#include "base/text.h"
#include "views/diff.h"
#include "views/json.h"

#include <math.h>

enum { DEFAULT_ROWS = 20, FEWEST_ROWS = 3, NAME_COLUMN = 38 };

static const char *const side_names[] = {"old", "new"};

static struct span command_of(const struct selection *side)
{
    return profile_text(side->profile, profile_fact(side->profile, FACT_COMMAND)->text);
}

static void print_side(struct printer *printer, const struct diff *diff, int side)
{
    const struct selection *selection = diff->sides[side];
    print(printer, STYLE_HEADING, side == DIFF_OLD ? "Old" : "New");
    print(printer, STYLE_PLAIN, " %9s samples", text_count(selection->total.samples).text);
    if (selection_is_of_time(selection))
        print(printer, STYLE_PLAIN, " %8.2f s", (double)selection->total.weight / SECOND);
    else if (selection->has_classes)
        print(printer, STYLE_PLAIN, " %10s", text_bytes(selection->total.weight).text);
    double ratio =
        (double)selection->total.weight / (double)MAX(diff->sides[DIFF_OLD]->total.weight, 1);
    if (side == DIFF_NEW)
        print(printer, STYLE_HEADING, " %+.1f%%", 100 * (ratio - 1));
    print_padding(printer, MAX(printer->column + 2, 43));
    print_span(printer, STYLE_FAINT, command_of(selection),
               printer->width > 60 ? printer->width - 45 : 120);
    print_newline(printer);
}

static void print_change(struct printer *printer, const struct diff *diff,
                         const struct change *change)
{
    bool is_clear = change_is_significant(change);
    print(printer,
          !is_clear                ? STYLE_FAINT
          : change->difference > 0 ? STYLE_HOT
                                   : STYLE_JIT,
          "%+8.1f", change->difference);
    print(printer, STYLE_FAINT, "%8.1f", change->noise);
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        if (change->amounts[side].samples)
            print(printer, is_clear ? STYLE_PLAIN : STYLE_FAINT, "%9.1f%%", change->sizes[side]);
        else
            print(printer, STYLE_FAINT, "%10s", "-");
    }
    print_padding(printer, NAME_COLUMN);
    print_span(printer, is_clear ? STYLE_PLAIN : STYLE_FAINT,
               interner_get(&diff->names, change->name),
               printer->width > NAME_COLUMN + 20 ? printer->width - NAME_COLUMN - 1 : 0);
    print_newline(printer);
}

void diff_print(struct printer *printer, const struct diff *diff)
{
    print_side(printer, diff, DIFF_OLD);
    print_side(printer, diff, DIFF_NEW);
    print_newline(printer);
    size_t clear = 0;
    while (clear < diff->changes.count && change_is_significant(&diff->changes.items[clear]))
        clear++;
    print(printer, STYLE_HEADING, "%s function%s changed by more than noise",
          clear ? text_count(clear).text : "No", clear ? text_plural(clear) : "");
    print(printer, STYLE_FAINT, "  %s time, in points of %s",
          diff->options.by_total ? "total" : "self",
          diff->options.is_absolute ? "the old run" : "each run");
    print_newline(printer);
    print(printer, STYLE_FAINT, "  Change   Noise       Old       New  Function");
    print_newline(printer);
    size_t most = diff->options.row_limit ? diff->options.row_limit
                  : diff->options.is_full ? SIZE_MAX
                                          : MIN(clear + FEWEST_ROWS, DEFAULT_ROWS);
    for (size_t i = 0; i < MIN(most, diff->changes.count); i++) {
        if (i == clear) {
            print(printer, STYLE_FAINT, "  Within noise:");
            print_newline(printer);
        }
        print_change(printer, diff, &diff->changes.items[i]);
    }
    if (most < diff->changes.count) {
        print_padding(printer, NAME_COLUMN);
        print(printer, STYLE_FAINT, "and %s more (--full lists all)",
              text_count(diff->changes.count - most).text);
        print_newline(printer);
    }
}

static void write_amount(struct json *json, struct amount amount)
{
    json_count(json, "samples", amount.samples);
    json_count(json, "weight", amount.weight);
}

static void write_points(struct json *json, const char *key, double points)
{
    json_number(json, key, round(points * 1000) / 1000);
}

void diff_write_json(FILE *stream, const struct diff *diff)
{
    CLEANUP(json_deinit) struct json json;
    json_init(&json, stream);
    json_open_object(&json, NULL);
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        json_open_object(&json, side_names[side]);
        json_optional_text(&json, "command", command_of(diff->sides[side]));
        write_amount(&json, diff->sides[side]->total);
        json_close_object(&json);
    }
    json_bool(&json, "comparable", !doubts_are_serious(&diff->doubts));
    json_open_array(&json, "warnings");
    vec_each (doubt, &diff->doubts)
        json_text(&json, NULL, span_of(doubt->text));
    json_close_array(&json);
    json_open_array(&json, "functions");
    size_t most = diff->options.row_limit ? diff->options.row_limit : SIZE_MAX;
    for (size_t i = 0; i < MIN(most, diff->changes.count); i++) {
        const struct change *change = &diff->changes.items[i];
        json_open_object(&json, NULL);
        json_text(&json, "name", interner_get(&diff->names, change->name));
        write_points(&json, "change", change->difference);
        write_points(&json, "noise", change->noise);
        json_bool(&json, "significant", change_is_significant(change));
        for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
            json_open_object(&json, side_names[side]);
            write_amount(&json, change->amounts[side]);
            write_points(&json, "points", change->sizes[side]);
            json_close_object(&json);
        }
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}
