// The page's summary, which is JSON.
#include "base/clock.h"
#include "exports/page.h"
#include "views/health.h"
#include "views/json.h"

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
    json_bool(json, "isMark",
              page_function_number(page, label) >= page_count_recorded_functions(page));
    json_close_object(json);
}

static void write_functions(struct json *json, const struct page *page)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    json_open_array(json, "functions");
    for (uint32_t id = 0; id < page_count_recorded_functions(page); id++)
        write_function(json, page, (struct label){LABEL_FUNCTION, id, false}, &text);
    for (uint32_t status = STACK_TRUNCATED; status < STACK_STATUS_COUNT; status++)
        write_function(json, page, (struct label){LABEL_STATUS, status, false}, &text);
    for (uint32_t id = page_count_recorded_functions(page); id < page->profile->functions.count;
         id++)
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

static void write_placeholders(struct json *json, const struct page *page)
{
    const struct language_stacks *stacks = page->language_selection->language_stacks;
    json_open_array(json, "placeholders");
    for (size_t each = PLACEHOLDER_COLLECTION; stacks && each < PLACEHOLDER_COUNT; each++) {
        const struct profile_code *code = profile_code_of(page->profile, stacks->roots[each]);
        json_open_object(json, NULL);
        json_count(
            json, "function",
            page_function_number(page, (struct label){LABEL_FUNCTION, code->function, false}));
        json_count(json, "category", category_of(page->profile, code));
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
    json_bool(&json, "isTime", selection_is_of_time(page->selection));
    json_bool(&json, "isBytes", span_is(profile_text(profile, event->unit), "bytes"));
    json_bool(&json, "isFromRuntime", page->selection->has_classes);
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
    write_placeholders(&json, page);
    json_close_object(&json);
}
