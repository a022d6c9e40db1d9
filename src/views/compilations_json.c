#include "profile/lines.h"
#include "views/compilations.h"
#include "views/json.h"

static const char *const basis_names[] = {"sample", "announcement", "deoptimization"};
static const char *const finding_names[] = {"low tier", "recompiled", "warm-up", "pauses"};

static void write_name(struct json *json, const char *key, const struct profile *profile,
                       uint32_t function)
{
    json_optional_text(json, key, profile_text(profile, profile->functions.items[function].name));
}

static void write_time(struct json *json, const char *key, const struct profile *profile,
                       uint64_t time)
{
    json_count(json, key, profile_time_since_start(profile, time));
}

static void write_thread(struct json *json, const struct profile *profile, uint32_t row)
{
    const struct profile_thread *thread = &profile->threads.items[row];
    json_optional_count(json, "pid", profile->processes.items[thread->process].pid);
    json_optional_count(json, "tid", thread->tid);
}

static void write_compilation(struct json *json, const struct profile *profile,
                              const struct compilation *each)
{
    const struct profile_code *code = &profile->codes.items[each->code];
    const struct profile_function *function = &profile->functions.items[each->function];
    json_open_object(json, NULL);
    write_name(json, "function", profile, each->function);
    json_optional_text(json, "file", profile_text(profile, function->file));
    json_optional_count(json, "line", function->line);
    json_count(json, "pid", profile->processes.items[each->process].pid);
    json_text(json, "kind", span_of(code_kind_name(code->kind)));
    json_text(json, "tier", tier_name_of(profile, code));
    json_address(json, "address", code->address);
    json_optional_count(json, "size", code->size);
    write_time(json, "from_ns", profile, each->from);
    json_text(json, "from_basis", span_of(basis_names[each->from_basis]));
    write_time(json, "until_ns", profile, each->until);
    json_text(json, "until_basis", span_of(basis_names[each->until_basis]));
    json_count(json, "samples", each->self.samples);
    function_list inlined = {0};
    lines_list_inlined(profile, each->code, &inlined);
    json_open_array(json, "inlined");
    vec_each (callee, &inlined)
        json_text(json, NULL, profile_text(profile, profile->functions.items[*callee].name));
    json_close_array(json);
    vec_deinit(&inlined);
    json_close_object(json);
}

static void write_deoptimization(struct json *json, const struct profile *profile,
                                 const struct profile_deoptimization *row)
{
    struct deoptimization_group group = deoptimization_group_of(profile, row);
    json_open_object(json, NULL);
    write_name(json, "function", profile, group.function);
    write_time(json, "time_ns", profile, row->time);
    json_optional_text(json, "reason", profile_text(profile, row->reason));
    json_optional_text(json, "note", profile_text(profile, row->note));
    json_optional_text(json, "file", profile_text(profile, group.file));
    json_optional_count(json, "line", group.line);
    write_name(json, "inner_function", profile, group.inner_function);
    json_optional_text(json, "tier", profile_text(profile, profile->codes.items[row->code].tier));
    write_thread(json, profile, row->thread);
    json_close_object(json);
}

static void write_pause(struct json *json, const struct profile *profile, const struct pause *pause)
{
    json_open_object(json, NULL);
    json_text(json, "kind", profile_text(profile, pause->row.kind));
    write_time(json, "start_ns", profile, pause->row.start);
    json_count(json, "duration_ns", pause->row.duration);
    write_name(json, "function", profile, pause->function);
    write_thread(json, profile, pause->row.thread);
    json_close_object(json);
}

static void write_findings(struct json *json, const struct jit_history *history)
{
    const struct profile *profile = history->selection->profile;
    CLEANUP(jit_findings_deinit) jit_findings findings;
    jit_findings_init(&findings, history);
    json_open_array(json, "findings");
    vec_each (finding, &findings) {
        json_open_object(json, NULL);
        json_text(json, "kind", span_of(finding_names[finding->kind]));
        write_name(json, "function", profile, finding->function);
        json_count(json, "weight", finding->cost);
        if (finding->time)
            write_time(json, "time_ns", profile, finding->time);
        else
            json_null(json, "time_ns");
        json_text(json, "text", span_of(finding->text));
        json_close_object(json);
    }
    json_close_array(json);
}

void compilations_write_json(FILE *stream, const struct jit_history *history)
{
    const struct profile *profile = history->selection->profile;
    CLEANUP(json_deinit) struct json json;
    json_init(&json, stream);
    json_open_object(&json, NULL);
    json_bool(&json, "jit_events", profile_fact(profile, FACT_JIT_EVENTS)->number);
    json_count(&json, "missed", profile_fact(profile, FACT_MISSED_JIT_EVENTS)->number);
    write_findings(&json, history);
    json_open_array(&json, "compilations");
    vec_each (function, &history->functions) {
        for (size_t i = 0; i < function->count; i++)
            write_compilation(&json, profile, &function->compilations[i]);
    }
    json_close_array(&json);
    json_open_array(&json, "deoptimizations");
    vec_each (row, &history->deoptimizations)
        write_deoptimization(&json, profile, row);
    json_close_array(&json);
    json_open_array(&json, "pauses");
    vec_each (pause, &history->pauses)
        write_pause(&json, profile, pause);
    json_close_array(&json);
    json_close_object(&json);
}
