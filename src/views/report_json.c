#include "views/category.h"
#include "views/health.h"
#include "views/json.h"
#include "views/report.h"

static void write_origin(struct json *json, const struct selection *selection, uint32_t function)
{
    enum origin origin = language_function_of(selection->language, function).origin;
    json_text(json, "origin", span_of(origin_names[origin]));
}

static void write_function(struct json *json, const struct selection *selection, uint32_t id)
{
    const struct profile *profile = selection->profile;
    const struct profile_function *function = &profile->functions.items[id];
    json_optional_text(json, "module",
                       profile_text(profile, profile->modules.items[function->module].path));
    json_text(json, "kind", span_of(code_kind_name(selection->function_kinds[id])));
    write_origin(json, selection, id);
    json_optional_text(json, "file", profile_text(profile, function->file));
    json_optional_count(json, "line", function->line);
    json_optional_count(json, "column", function->column);
}

static void write_label(struct json *json, const struct selection *selection, struct label label,
                        struct label_text *text, enum label_kind grouping)
{
    const struct profile *profile = selection->profile;
    label_describe(selection, label, text);
    json_text(json, "name", buffer_span(&text->name));
    if (label.kind == LABEL_FUNCTION && grouping == LABEL_LINE) {
        json_text(json, "function", buffer_span(&text->name));
        write_origin(json, selection, label.id);
        json_null(json, "file");
        json_null(json, "line");
        json_bool(json, "inlined", label.is_inlined);
    } else if (label.kind == LABEL_FUNCTION) {
        write_function(json, selection, label.id);
        json_bool(json, "inlined", label.is_inlined);
    } else if (label.kind == LABEL_LINE) {
        const struct profile_location *location = &profile->locations.items[label.id];
        json_text(json, "function",
                  profile_text(profile, profile->functions.items[location->function].name));
        write_origin(json, selection, location->function);
        json_optional_text(json, "file", profile_text(profile, location->file));
        json_count(json, "line", location->line);
        json_bool(json, "inlined", label.is_inlined);
    } else if (label.kind == LABEL_TIER) {
        json_text(json, "kind",
                  span_of(code_kind_name(tier_kind_of(profile, &profile->codes.items[label.id]))));
    } else if (label.kind == LABEL_MODULE) {
        const struct profile_module *module = &profile->modules.items[label.id];
        json_optional_text(json, "module", profile_text(profile, module->path));
        json_optional_text(json, "build_id", profile_text(profile, module->build_id));
    } else if (label.kind == LABEL_THREAD) {
        const struct profile_thread *thread = &profile->threads.items[label.id];
        json_count(json, "pid", profile->processes.items[thread->process].pid);
        json_count(json, "tid", thread->tid);
    } else if (label.kind == LABEL_PROCESS) {
        json_count(json, "pid", profile->processes.items[label.id].pid);
    }
}

static void write_amounts(struct json *json, struct amount self, struct amount total)
{
    json_count(json, "self", self.samples);
    json_count(json, "total", total.samples);
    json_count(json, "self_weight", self.weight);
    json_count(json, "total_weight", total.weight);
}

static bool is_shown(const struct selection *selection, const struct report_options *options,
                     struct amount total)
{
    return (double)total.weight * 100 >= options->percent_limit * (double)selection->total.weight;
}

static void write_table(struct json *json, const char *key, const struct selection *selection,
                        const struct report_options *options, enum label_kind grouping)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    tally rows = {0};
    tally_build(&rows, selection, grouping);
    if (options->row_limit)
        rows.count = MIN(rows.count, options->row_limit);
    json_open_array(json, key);
    vec_each (row, &rows) {
        if (!is_shown(selection, options, row->total))
            continue;
        json_open_object(json, NULL);
        write_label(json, selection, row->label, &text, grouping);
        write_amounts(json, row->self, row->total);
        json_close_object(json);
    }
    json_close_array(json);
    vec_deinit(&rows);
}

// A flat list in which each node follows its parent: JSON parsers refuse deep nesting.
static void write_tree(struct json *json, const char *key, const struct selection *selection,
                       const struct report_options *options, enum tree_direction direction)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    call_tree tree = {0};
    call_tree_build(&tree, selection, options->grouping, direction, 0);
    json_open_array(json, key);
    uint64_t depth = 0;
    for (uint32_t id = tree.items[0].first_child; id;) {
        const struct tree_node *node = &tree.items[id];
        if (is_shown(selection, options, node->total)) {
            json_open_object(json, NULL);
            json_count(json, "depth", depth);
            write_label(json, selection, node->label, &text, options->grouping);
            write_amounts(json, node->self, node->total);
            json_close_object(json);
        }
        depth += node->first_child != 0;
        for (id = node->first_child; !id && node != tree.items; node = &tree.items[node->parent]) {
            id = node->next_sibling;
            depth -= !id;
        }
    }
    json_close_array(json);
    vec_deinit(&tree);
}

static void write_events(struct json *json, const struct profile *profile)
{
    json_open_array(json, "events");
    for (uint32_t row = 1; row < profile->events.count; row++) {
        json_open_object(json, NULL);
        json_text(json, "name", profile_text(profile, profile->events.items[row].name));
        json_count(json, "samples", profile_count_samples(profile, row));
        json_optional_text(json, "unit", profile_text(profile, profile->events.items[row].unit));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_health(struct json *json, const struct selection *selection)
{
    CLEANUP(health_deinit) struct health health;
    health_init(&health, selection);
    json_count(json, "lost", health.lost);
    json_count(json, "skipped", profile_fact(selection->profile, FACT_SKIPPED)->number);
    json_count(json, "copied", profile_fact(selection->profile, FACT_COPIED)->number);
    json_count(json, "named", health.named);
    json_open_array(json, "runtimes");
    vec_each (reach, &health.reaches) {
        json_open_object(json, NULL);
        json_text(json, "name", span_of(reach->runtime->name));
        json_count(json, "samples", reach->samples);
        json_count(json, "language", reach->reached);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_object(json, "stacks");
    json_count(json, "complete", health.stacks[STACK_COMPLETE]);
    json_count(json, "truncated", health.stacks[STACK_TRUNCATED]);
    json_count(json, "broken", health.stacks[STACK_BROKEN]);
    json_close_object(json);
    json_open_array(json, "warnings");
    vec_each (finding, &health.findings) {
        if (!finding->is_minor)
            json_text(json, NULL, span_of(finding->text));
    }
    json_close_array(json);
}

void report_write_json(FILE *stream, const struct selection *selection,
                       const struct report_options *options)
{
    const struct profile *profile = selection->profile;
    CLEANUP(json_deinit) struct json json;
    json_init(&json, stream);
    uint64_t start = profile_fact(profile, FACT_START)->number;
    uint64_t end = profile_fact(profile, FACT_END)->number;
    json_open_object(&json, NULL);
    json_optional_text(&json, "command",
                       profile_text(profile, profile_fact(profile, FACT_COMMAND)->text));
    json_optional_count(&json, "duration_ns", end > start ? end - start : 0);
    json_optional_count(&json, "frequency", profile_fact(profile, FACT_FREQUENCY)->number);
    json_optional_text(&json, "unwind",
                       profile_text(profile, profile_fact(profile, FACT_UNWIND)->text));
    json_count(&json, "samples", profile_count_samples(profile, 0));
    json_count(&json, "selected", selection->total.samples);
    json_count(&json, "weight", selection->total.weight);
    json_count(&json, "off_cpu", selection->off_cpu.samples);
    json_count(&json, "language", selection->in_language.samples);
    json_text(&json, "frames", span_of(frame_choice_names[selection->frames]));
    write_health(&json, selection);
    write_events(&json, profile);
    write_table(&json, "functions", selection, options, LABEL_FUNCTION);
    if (options->grouping != LABEL_FUNCTION)
        write_table(&json, "groups", selection, options, options->grouping);
    if (options->shows_top_down)
        write_tree(&json, "top_down", selection, options, TREE_TOP_DOWN);
    if (options->shows_bottom_up)
        write_tree(&json, "bottom_up", selection, options, TREE_BOTTOM_UP);
    json_close_object(&json);
}
