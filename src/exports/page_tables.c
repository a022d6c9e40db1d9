// The page's large tables, and its summary, which is JSON.
#include "base/clock.h"
#include "exports/page.h"
#include "views/health.h"
#include "views/json.h"

enum { MOST_COLUMNS = 8, MARK_COUNT = STACK_STATUS_COUNT - STACK_TRUNCATED };

// A table is rows of 32-bit numbers. Each is written as its difference from the one above it, with
// the sign in the lowest bit, in ULEB128.
struct table {
    FILE *stream;
    uint32_t above[MOST_COLUMNS];
};

static void write_row(struct table *table, const uint32_t *row, size_t count)
{
    for (size_t column = 0; column < count; column++) {
        uint32_t difference = row[column] - table->above[column];
        uint32_t bits = difference << 1 ^ -(difference >> 31);
        for (; bits >= 0x80; bits >>= 7)
            putc_unlocked((uint8_t)(bits | 0x80), table->stream);
        putc_unlocked((uint8_t)bits, table->stream);
        table->above[column] = row[column];
    }
}

#define WRITE_ROW(table, ...)                                                                      \
    write_row(table, (const uint32_t[]){__VA_ARGS__},                                              \
              ARRAY_LENGTH(((const uint32_t[]){__VA_ARGS__})))

static uint32_t bits_of(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

void page_write_samples(FILE *stream, struct page *page)
{
    struct table table = {.stream = stream};
    struct profile_sample part;
    profile_each (sample, &page->profile->samples) {
        if (!selection_take(page->selection, sample, &part))
            continue;
        struct trace trace = selection_trace_of(page->selection, sample);
        uint32_t language_node = 0;
        if (page->has_language)
            language_node = call_graph_add(
                &page->language_graph,
                language_stacks_find(page->language_selection->language_stacks, sample), part.end);
        WRITE_ROW(&table, (uint32_t)((part.time - MIN(part.time, page->start)) / page->tick),
                  part.thread << 1 | (part.state == SAMPLE_OFF_CPU),
                  call_graph_add(&page->graph, part.stack, part.end), language_node, trace.activity,
                  trace.origin, part.repeats, bits_of((float)part.weight));
    }
}

static void write_nodes(FILE *stream, const struct call_graph *graph)
{
    struct table table = {.stream = stream};
    vec_each (node, &graph->nodes)
        WRITE_ROW(&table, node->caller, node->frame);
}

void page_write_nodes(FILE *stream, struct page *page)
{
    write_nodes(stream, &page->graph);
}

void page_write_language_nodes(FILE *stream, struct page *page)
{
    write_nodes(stream, &page->language_graph);
}

static uint32_t count_recorded_functions(const struct page *page)
{
    return (uint32_t)page->selection->language->profile->functions.count;
}

// Links hold these numbers. After the recorded functions come the marks of stacks that are not
// complete, and then the placeholders.
static uint32_t function_number(const struct page *page, struct label label)
{
    uint32_t recorded = count_recorded_functions(page);
    if (label.kind == LABEL_STATUS)
        return recorded + label.id - STACK_TRUNCATED;
    return label.id < recorded ? label.id : label.id + MARK_COUNT;
}

static void write_frames(FILE *stream, const struct page *page, const struct call_graph *graph)
{
    struct table table = {.stream = stream};
    vec_each (call, &graph->frames) {
        const struct profile_frame *frame = &page->profile->frames.items[call->frame];
        WRITE_ROW(&table, function_number(page, call->label), frame->code,
                  (uint32_t)frame_blamed_offset(frame), (uint32_t)frame->offset, call->location,
                  call->category, call->is_innermost);
    }
}

void page_write_frames(FILE *stream, struct page *page)
{
    write_frames(stream, page, &page->graph);
}

void page_write_language_frames(FILE *stream, struct page *page)
{
    write_frames(stream, page, &page->language_graph);
}

void page_write_locations(FILE *stream, struct page *page)
{
    struct table table = {.stream = stream};
    vec_each (location, &page->profile->locations)
        WRITE_ROW(&table, location->function, location->file, location->line, location->caller);
}

static void write_function(struct json *json, const struct page *page, struct label label,
                           struct label_text *text)
{
    uint32_t id = label.kind == LABEL_FUNCTION ? label.id : 0;
    const struct profile_function *function = &page->profile->functions.items[id];
    struct language_function facts = language_function_of(page->selection->language, id);
    label_describe(page->language_selection, label, text);
    json_open_object(json, NULL);
    json_text(json, "name", buffer_span(&text->name));
    json_text(json, "place", buffer_span(&text->place));
    json_count(json, "file", function->file);
    json_count(json, "line", function->line);
    json_bool(json, "isLanguage", facts.is_language);
    json_count(json, "origin", facts.origin);
    json_bool(json, "isMark", function_number(page, label) >= count_recorded_functions(page));
    json_close_object(json);
}

static void write_functions(struct json *json, const struct page *page)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    json_open_array(json, "functions");
    for (uint32_t id = 0; id < count_recorded_functions(page); id++)
        write_function(json, page, (struct label){LABEL_FUNCTION, id, false}, &text);
    for (uint32_t status = STACK_TRUNCATED; status < STACK_STATUS_COUNT; status++)
        write_function(json, page, (struct label){LABEL_STATUS, status, false}, &text);
    for (uint32_t id = count_recorded_functions(page); id < page->profile->functions.count; id++)
        write_function(json, page, (struct label){LABEL_FUNCTION, id, false}, &text);
    json_close_array(json);
}

static void write_codes(struct json *json, const struct page *page)
{
    const struct profile *profile = page->profile;
    json_open_array(json, "codes");
    vec_each (code, &profile->codes) {
        json_open_object(json, NULL);
        json_count(json, "function", code->function);
        json_text(json, "tier", tier_name_of(profile, code));
        json_count(json, "category", category_of(profile, code));
        json_address(json, "address", code->address);
        json_count(json, "size", code->size);
        bool is_during = code->kind == CODE_JIT && code->time > page->start &&
                         code->time - page->start < page->duration;
        json_optional_count(json, "time", is_during ? code->time - page->start : 0);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_threads(struct json *json, const struct profile *profile)
{
    json_open_array(json, "threads");
    vec_each (thread, &profile->threads) {
        json_open_object(json, NULL);
        json_text(json, "name", profile_text(profile, thread->name));
        json_count(json, "tid", thread->tid);
        json_count(json, "pid", profile->processes.items[thread->process].pid);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_names(struct json *json, const char *key, const char *const *names, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_text(json, NULL, span_of(names[i]));
    json_close_array(json);
}

static void write_health(struct json *json, const struct selection *selection)
{
    CLEANUP(health_deinit) struct health health;
    health_init(&health, selection);
    json_open_object(json, "health");
    json_count(json, "samples", selection->total.samples);
    json_text(json, "headline", buffer_span(&health.headline));
    json_count(json, "named", health.named);
    json_count(json, "complete", health.stacks[STACK_COMPLETE]);
    json_count(json, "truncated", health.stacks[STACK_TRUNCATED]);
    json_count(json, "broken", health.stacks[STACK_BROKEN]);
    json_count(json, "lost", health.lost);
    json_open_array(json, "findings");
    vec_each (finding, &health.findings) {
        json_open_object(json, NULL);
        json_text(json, "text", span_of(finding->text));
        json_bool(json, "isMinor", finding->is_minor);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void page_write_summary(FILE *stream, struct page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(json_deinit) struct json json;
    json_init_compact(&json, stream);
    const struct profile_event *event = &profile->events.items[page->selection->event];
    json_open_object(&json, NULL);
    json_text(&json, "command", profile_text(profile, profile_fact(profile, FACT_COMMAND)->text));
    json_text(&json, "unwind", profile_text(profile, profile_fact(profile, FACT_UNWIND)->text));
    json_text(&json, "event", profile_text(profile, event->name));
    json_bool(&json, "isTime", span_is(profile_text(profile, event->unit), "nanoseconds"));
    json_bool(&json, "hasOffCpu", page->selection->off_cpu.samples);
    json_count(&json, "frequency", profile_fact(profile, FACT_FREQUENCY)->number);
    json_count(&json, "date", profile_fact(profile, FACT_WALL_START)->number / MILLISECOND);
    json_count(&json, "start", page->start - profile_fact(profile, FACT_START)->number);
    json_count(&json, "duration", page->duration);
    json_count(&json, "tick", page->tick);
    json_open_array(&json, "categories");
    for (size_t i = 0; i < CATEGORY_COUNT; i++) {
        json_open_object(&json, NULL);
        json_text(&json, "name", span_of(category_styles[i].name));
        json_text(&json, "colour", span_of(category_styles[i].colour));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_bool(&json, "hasLanguage", page->has_language);
    json_bool(&json, "opensWithLanguage", page->opens_with_language);
    write_names(&json, "activities", activity_names, ACTIVITY_WAITING);
    write_names(&json, "origins", origin_names, ORIGIN_COUNT);
    write_health(&json, page->selection);
    write_threads(&json, profile);
    write_functions(&json, page);
    write_codes(&json, page);
    json_close_object(&json);
}
