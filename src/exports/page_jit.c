// The page's part about what the JIT did, which is JSON. Times count from the page's start.
#include "exports/page.h"
#include "profile/lines.h"
#include "views/jit_findings.h"
#include "views/json.h"

static void write_time(struct json *json, const char *key, const struct page *page, uint64_t time)
{
    json_count(json, key, time - MIN(time, page->start));
}

static void write_findings(struct json *json, const struct jit_history *history)
{
    CLEANUP(jit_findings_deinit) jit_findings findings;
    jit_findings_init(&findings, history);
    json_open_array(json, "findings");
    vec_each (finding, &findings) {
        json_open_object(json, NULL);
        json_count(json, "function", finding->function);
        json_count(json, "cost", finding->cost);
        json_text(json, "text", span_of(finding->text));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_compilation(struct json *json, const struct page *page,
                              const struct compilation *each)
{
    json_open_object(json, NULL);
    json_count(json, "code", each->code);
    json_count(json, "samples", each->self.samples);
    write_time(json, "from", page, each->from);
    write_time(json, "until", page, each->until);
    json_bool(json, "isAnnounced", each->from_basis == BY_ANNOUNCEMENT);
    json_bool(json, "wasLeft", each->until_basis == BY_DEOPTIMIZATION);
    function_list inlined = {0};
    lines_list_inlined(page->profile, each->code, &inlined);
    json_count(json, "inlined", inlined.count);
    vec_deinit(&inlined);
    json_close_object(json);
}

static void write_deoptimization(struct json *json, const struct page *page,
                                 const struct profile_deoptimization *row)
{
    struct deoptimization_group one = deoptimization_group_of(page->profile, row);
    AUTO_BUFFER text = {0};
    deoptimization_describe(page->selection, &one, &text);
    json_open_object(json, NULL);
    write_time(json, "time", page, row->time);
    json_count(json, "code", row->code);
    json_count(json, "file", one.file);
    json_count(json, "line", one.line);
    json_text(json, "reason", span_of(deoptimization_reason(page->profile, one.reason)));
    json_text(json, "text", buffer_span(&text));
    json_close_object(json);
}

static void write_pause(struct json *json, const struct page *page, const struct pause *pause)
{
    json_open_object(json, NULL);
    write_time(json, "time", page, pause->row.start);
    json_count(json, "duration", pause->row.duration);
    json_text(json, "kind", profile_text(page->profile, pause->row.kind));
    json_count(json, "function", pause->function);
    json_close_object(json);
}

void page_write_jit(FILE *stream, struct page *page)
{
    CLEANUP(jit_history_deinit) struct jit_history history;
    jit_history_init(&history, page->selection, NULL, &(struct error){0});
    CLEANUP(json_deinit) struct json json;
    json_init_compact(&json, stream);
    json_open_object(&json, NULL);
    write_findings(&json, &history);
    json_open_array(&json, "compilations");
    vec_each (function, &history.functions) {
        for (size_t i = 0; i < function->count; i++)
            write_compilation(&json, page, &function->compilations[i]);
    }
    json_close_array(&json);
    json_open_array(&json, "deoptimizations");
    vec_each (row, &history.deoptimizations)
        write_deoptimization(&json, page, row);
    json_close_array(&json);
    json_open_array(&json, "pauses");
    vec_each (pause, &history.pauses)
        write_pause(&json, page, pause);
    json_close_array(&json);
    json_close_object(&json);
}
