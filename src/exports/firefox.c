#include "exports/firefox.h"

#include "base/clock.h"
#include "exports/firefox_markers.h"
#include "views/call_graph.h"
#include "views/json.h"

enum { PROCESSED_VERSION = 56, GECKO_VERSION = 31, RESOURCE_LIBRARY = 1 };

struct writer {
    struct json json;
    const struct selection *selection;
    const struct profile *profile;
    uint64_t start;
    struct interner strings;
    struct label_text text;
    struct firefox_markers markers;
};

// Each thread has tables of its own. The format counts their rows from 0, and the graph from 1.
struct thread_tables {
    struct call_graph graph;
    const struct profile_sample *samples;
    size_t sample_count;
    VEC(struct label) functions;
    struct map function_rows;
    VEC(uint32_t) modules; // its resources
    struct map module_rows;
};

// Writes one column of a table: `statement` writes the value for row `i`.
#define COLUMN(json, key, first, end, statement)                                                   \
    do {                                                                                           \
        json_open_array(json, key);                                                                \
        for (size_t i = (first); i < (end); i++)                                                   \
            statement;                                                                             \
        json_close_array(json);                                                                    \
    } while (0)

static void write_row(struct json *json, uint64_t counted_from_one)
{
    if (counted_from_one)
        json_count(json, NULL, counted_from_one - 1);
    else
        json_null(json, NULL);
}

static void write_string(struct writer *writer, struct span text)
{
    write_row(&writer->json, interner_add(&writer->strings, text));
}

static void write_name(struct writer *writer, struct label label)
{
    label_describe(writer->selection, label, &writer->text);
    write_string(writer, buffer_span(&writer->text.name));
}

static double milliseconds_of(const struct writer *writer, uint64_t time)
{
    uint64_t microseconds = (time - MIN(time, writer->start)) / MICROSECOND;
    return (double)microseconds / 1000;
}

static void write_samples(struct writer *writer, struct thread_tables *tables)
{
    struct json *json = &writer->json;
    const struct profile_sample *samples = tables->samples;
    size_t count = tables->sample_count;
    json_open_object(json, "samples");
    json_count(json, "length", count);
    bool is_weighted = writer->selection->has_classes;
    bool is_time = selection_is_of_time(writer->selection);
    json_text(json, "weightType",
              span_of(!is_weighted ? "samples"
                      : is_time    ? "tracing-ms"
                                   : "bytes"));
    COLUMN(json, "stack", 0, count,
           write_row(json, call_graph_add(&tables->graph, samples[i].stack, samples[i].end)));
    COLUMN(json, "time", 0, count,
           json_number(json, NULL, milliseconds_of(writer, samples[i].time)));
    if (is_weighted && is_time)
        COLUMN(json, "weight", 0, count,
               json_number(json, NULL, (double)samples[i].weight / MILLISECOND));
    else
        COLUMN(
            json, "weight", 0, count,
            json_count(json, NULL, is_weighted ? samples[i].weight : sample_count_of(&samples[i])));
    json_close_object(json);
}

static void write_stacks(struct json *json, const struct call_graph *graph)
{
    json_open_object(json, "stackTable");
    json_count(json, "length", graph->nodes.count - 1);
    COLUMN(json, "prefix", 1, graph->nodes.count, write_row(json, graph->nodes.items[i].caller));
    COLUMN(json, "frame", 1, graph->nodes.count, write_row(json, graph->nodes.items[i].frame));
    json_close_object(json);
}

static uint64_t function_row(struct thread_tables *tables, struct label label)
{
    if (!map_get(&tables->function_rows, label_key(label))) {
        vec_push(&tables->functions, label);
        map_set(&tables->function_rows, label_key(label), tables->functions.count);
    }
    return map_get(&tables->function_rows, label_key(label));
}

static void write_frames(struct writer *writer, struct thread_tables *tables)
{
    struct json *json = &writer->json;
    const struct call_frame *frames = tables->graph.frames.items;
    const struct profile_location *locations = writer->profile->locations.items;
    size_t count = tables->graph.frames.count;
    json_open_object(json, "frameTable");
    json_count(json, "length", count - 1);
    COLUMN(json, "func", 1, count, write_row(json, function_row(tables, frames[i].label)));
    COLUMN(json, "category", 1, count, json_count(json, NULL, frames[i].category));
    COLUMN(json, "inlineDepth", 1, count, json_count(json, NULL, frames[i].inline_depth));
    COLUMN(json, "line", 1, count,
           json_optional_count(json, NULL, locations[frames[i].location].line));
    COLUMN(json, "subcategory", 1, count, json_count(json, NULL, 0));
    COLUMN(json, "innerWindowID", 1, count, json_count(json, NULL, 0));
    COLUMN(json, "address", 1, count, json_number(json, NULL, -1));
    COLUMN(json, "nativeSymbol", 1, count, json_null(json, NULL));
    COLUMN(json, "column", 1, count, json_null(json, NULL));
    json_close_object(json);
}

static const struct profile_function *function_of(const struct writer *writer, struct label label)
{
    return &writer->profile->functions.items[label.kind == LABEL_FUNCTION ? label.id : 0];
}

// The viewer's "JavaScript" filter then shows the user's own code, in any language.
static bool is_users_code(struct writer *writer, struct label label)
{
    label_describe(writer->selection, label, &writer->text);
    return writer->text.is_users_jit_code;
}

// The viewer merges functions that have one name, unless their resources differ.
static double resource_of(const struct writer *writer, struct thread_tables *tables,
                          struct label label)
{
    uint32_t module = function_of(writer, label)->module;
    if (module && !map_get(&tables->module_rows, module)) {
        vec_push(&tables->modules, module);
        map_set(&tables->module_rows, module, tables->modules.count);
    }
    return module ? (double)map_get(&tables->module_rows, module) - 1 : -1;
}

static struct span path_of(const struct writer *writer, size_t module)
{
    return profile_text(writer->profile, writer->profile->modules.items[module].path);
}

static void write_resources(struct writer *writer, const struct thread_tables *tables)
{
    struct json *json = &writer->json;
    const uint32_t *modules = tables->modules.items;
    size_t count = tables->modules.count;
    json_open_object(json, "resourceTable");
    json_count(json, "length", count);
    COLUMN(json, "lib", 0, count, write_row(json, modules[i]));
    COLUMN(json, "name", 0, count, write_string(writer, path_of(writer, modules[i])));
    COLUMN(json, "host", 0, count, json_null(json, NULL));
    COLUMN(json, "type", 0, count, json_count(json, NULL, RESOURCE_LIBRARY));
    json_close_object(json);
}

static void write_library(struct writer *writer, size_t module)
{
    struct json *json = &writer->json;
    const struct profile *profile = writer->profile;
    struct span path = path_of(writer, module);
    json_open_object(json, NULL);
    json_text(json, "name", span_base_name(path));
    json_text(json, "path", path);
    json_text(json, "debugName", span_base_name(path));
    json_text(json, "debugPath", path);
    json_text(json, "arch", profile_text(profile, profile_fact(profile, FACT_ARCH)->text));
    json_text(json, "breakpadId", span_of(""));
    json_text(json, "codeId", profile_text(profile, profile->modules.items[module].build_id));
    json_close_object(json);
}

static void write_functions(struct writer *writer, struct thread_tables *tables)
{
    struct json *json = &writer->json;
    const struct label *labels = tables->functions.items;
    size_t count = tables->functions.count;
    json_open_object(json, "funcTable");
    json_count(json, "length", count);
    COLUMN(json, "name", 0, count, write_name(writer, labels[i]));
    COLUMN(json, "isJS", 0, count, json_bool(json, NULL, is_users_code(writer, labels[i])));
    COLUMN(
        json, "fileName", 0, count,
        write_string(writer, profile_text(writer->profile, function_of(writer, labels[i])->file)));
    COLUMN(json, "lineNumber", 0, count,
           json_optional_count(json, NULL, function_of(writer, labels[i])->line));
    COLUMN(json, "relevantForJS", 0, count, json_bool(json, NULL, false));
    COLUMN(json, "resource", 0, count,
           json_number(json, NULL, resource_of(writer, tables, labels[i])));
    COLUMN(json, "columnNumber", 0, count,
           json_optional_count(json, NULL, function_of(writer, labels[i])->column));
    json_close_object(json);
}

static void write_empty_array(struct json *json, const char *key)
{
    json_open_array(json, key);
    json_close_array(json);
}

static void write_empty_tables(struct json *json)
{
    static const char *const columns[] = {"libIndex", "address", "name", "functionSize"};
    json_open_object(json, "nativeSymbols");
    json_count(json, "length", 0);
    for (size_t i = 0; i < ARRAY_LENGTH(columns); i++)
        write_empty_array(json, columns[i]);
    json_close_object(json);
    write_empty_array(json, "pausedRanges");
}

static void write_thread(struct writer *writer, const struct profile_sample *samples, size_t count)
{
    struct json *json = &writer->json;
    const struct profile_thread *thread = &writer->profile->threads.items[samples->thread];
    const struct profile_process *process = &writer->profile->processes.items[thread->process];
    AUTO_BUFFER pid = {0};
    buffer_format(&pid, "%u", process->pid);
    json_open_object(json, NULL);
    json_text(json, "name", profile_text(writer->profile, thread->name));
    json_text(json, "processName", profile_text(writer->profile, process->name));
    json_text(json, "processType", span_of("default"));
    json_text(json, "pid", buffer_span(&pid));
    json_count(json, "tid", thread->tid);
    json_bool(json, "isMainThread", thread->tid == process->pid);
    json_count(json, "processStartupTime", 0);
    json_null(json, "processShutdownTime");
    json_count(json, "registerTime", 0);
    json_null(json, "unregisterTime");
    write_empty_tables(json);
    firefox_markers_write(&writer->markers, json, &writer->strings, samples->thread);
    struct thread_tables tables = {.samples = samples, .sample_count = count};
    call_graph_init(&tables.graph, writer->selection);
    write_samples(writer, &tables);
    write_stacks(json, &tables.graph);
    write_frames(writer, &tables);
    write_functions(writer, &tables);
    write_resources(writer, &tables);
    vec_deinit(&tables.modules);
    map_deinit(&tables.module_rows);
    call_graph_deinit(&tables.graph);
    vec_deinit(&tables.functions);
    map_deinit(&tables.function_rows);
    json_close_object(json);
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time, b->time);
}

static void write_threads(struct writer *writer)
{
    VEC(struct profile_sample) samples = {0};
    struct profile_sample part;
    profile_each (sample, &writer->profile->samples) {
        if (selection_take(writer->selection, sample, &part))
            vec_push(&samples, part);
    }
    vec_sort(&samples, by_thread_and_time);
    firefox_markers_init(&writer->markers, writer->selection, samples.items, samples.count);
    json_open_array(&writer->json, "threads");
    for (size_t first = 0, end = 0; first < samples.count; first = end) {
        while (end < samples.count && samples.items[end].thread == samples.items[first].thread)
            end++;
        write_thread(writer, samples.items + first, end - first);
    }
    json_close_array(&writer->json);
    firefox_markers_deinit(&writer->markers);
    vec_deinit(&samples);
}

static void write_category(struct json *json, const struct category_style *style)
{
    json_open_object(json, NULL);
    json_text(json, "name", span_of(style->name));
    json_text(json, "color", span_of(style->firefox_colour));
    COLUMN(json, "subcategories", 0, 1, json_text(json, NULL, span_of("Other")));
    json_close_object(json);
}

static void write_meta(struct writer *writer)
{
    struct json *json = &writer->json;
    const struct profile *profile = writer->profile;
    struct amount total = writer->selection->total;
    bool is_time = selection_is_of_time(writer->selection) && !writer->selection->has_classes;
    json_open_object(json, "meta");
    json_count(json, "version", GECKO_VERSION);
    json_count(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_text(json, "product", profile_text(profile, profile_fact(profile, FACT_COMMAND)->text));
    json_text(json, "importedFrom", span_of("jitscope"));
    json_number(
        json, "interval",
        is_time && total.samples ? (double)total.weight / (double)total.samples / MILLISECOND : 1);
    json_count(json, "startTime", profile_fact(profile, FACT_WALL_START)->number / MILLISECOND);
    json_count(json, "processType", 0);
    json_count(json, "stackwalk", 1);
    json_bool(json, "symbolicated", true);
    json_bool(json, "sourceCodeIsNotOnSearchfox", true);
    COLUMN(json, "categories", 0, CATEGORY_COUNT, write_category(json, &category_styles[i]));
    firefox_markers_write_schema(json);
    json_close_object(json);
}

void firefox_write(FILE *stream, const struct selection *selection)
{
    struct writer writer = {.selection = selection, .profile = selection->profile};
    writer.start = profile_fact(writer.profile, FACT_START)->number;
    struct json *json = &writer.json;
    json_init_compact(json, stream);
    json_open_object(json, NULL);
    write_meta(&writer);
    COLUMN(json, "libs", 1, writer.profile->modules.count, write_library(&writer, i));
    write_threads(&writer);
    json_open_object(json, "shared");
    COLUMN(json, "stringArray", 1, interner_limit(&writer.strings),
           json_text(json, NULL, interner_get(&writer.strings, (uint32_t)i)));
    json_close_object(json);
    json_close_object(json);
    json_deinit(json);
    interner_deinit(&writer.strings);
    label_text_deinit(&writer.text);
}
