#include "exports/pprof.h"

#include "base/clock.h"
#include "base/text.h"
#include "exports/compression.h"
#include "exports/protobuf.h"
#include "views/call_graph.h"
#include "views/health.h"

#include <ctype.h>

// Field numbers.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_START_LINE };

enum { GZIP_LEVEL = 6 };

struct encoder {
    const struct selection *selection;
    const struct profile *profile;
    const struct pprof_part *part; // NULL for the whole
    struct call_graph graph;
    struct buffer output, message, inner, scratch;
    struct interner strings, functions;
    struct label_text text;
};

static uint32_t string_of(struct encoder *encoder, struct span text)
{
    encoder->scratch.count = 0;
    text_append_utf8(&encoder->scratch, text);
    return interner_add(&encoder->strings, buffer_span(&encoder->scratch));
}

static uint32_t stored_string(struct encoder *encoder, string_id id)
{
    return string_of(encoder, profile_text(encoder->profile, id));
}

static void add_type(struct encoder *encoder, unsigned field, struct span name, struct span unit)
{
    protobuf_number(&encoder->message, TYPE_NAME, string_of(encoder, name));
    protobuf_number(&encoder->message, TYPE_UNIT, string_of(encoder, unit));
    protobuf_move(&encoder->output, field, &encoder->message);
}

static void add_header(struct encoder *encoder)
{
    const struct selection *selection = encoder->selection;
    const struct profile *profile = encoder->profile;
    const struct profile_event *event = &profile->events.items[selection->event];
    struct span name = profile_text(profile, event->name),
                unit = profile_text(profile, event->unit);
    // These are the names by which tools know each kind of profile.
    if (selection->has_classes)
        name = span_of(selection_is_of_time(selection) ? "delay" : "alloc_space");
    else if (selection_is_of_time(selection))
        name = span_of(
            profile_fact(profile, FACT_WALL)->number && selection->cpu != CPU_ON ? "wall" : "cpu");
    // A store makes the type a part of a metric's name.
    AUTO_BUFFER plain = {0};
    for (size_t i = 0; i < name.size; i++)
        buffer_u8(&plain, isalnum((uint8_t)name.data[i]) ? (uint8_t)name.data[i] : '_');
    name = encoder->part ? buffer_span(&plain) : name;
    add_type(encoder, PROFILE_SAMPLE_TYPE, span_of("samples"), span_of("count"));
    add_type(encoder, PROFILE_SAMPLE_TYPE, name, unit);
    add_type(encoder, PROFILE_PERIOD_TYPE, name, unit);
    protobuf_number(&encoder->output, PROFILE_PERIOD,
                    selection->total.weight / MAX(selection->total.samples, 1));
    uint64_t start = profile_fact(profile, FACT_START)->number,
             end = profile_fact(profile, FACT_END)->number;
    protobuf_number(&encoder->output, PROFILE_TIME,
                    encoder->part ? encoder->part->wall_time
                                  : profile_fact(profile, FACT_WALL_START)->number);
    protobuf_number(&encoder->output, PROFILE_DURATION, end - MIN(start, end));
}

static void add_comments(struct encoder *encoder)
{
    protobuf_number(&encoder->output, PROFILE_COMMENT,
                    stored_string(encoder, profile_fact(encoder->profile, FACT_COMMAND)->text));
    CLEANUP(health_deinit) struct health health;
    health_init(&health, encoder->selection);
    vec_each (finding, &health.findings) {
        if (!finding->is_minor)
            protobuf_number(&encoder->output, PROFILE_COMMENT,
                            string_of(encoder, span_of(finding->text)));
    }
}

static void add_label(struct encoder *encoder, const char *key, struct span text)
{
    if (!text.size)
        return;
    protobuf_number(&encoder->inner, LABEL_KEY, string_of(encoder, span_of(key)));
    protobuf_number(&encoder->inner, LABEL_TEXT, string_of(encoder, text));
    protobuf_move(&encoder->message, SAMPLE_LABEL, &encoder->inner);
}

static void add_id_label(struct encoder *encoder, const char *key, uint32_t id)
{
    AUTO_BUFFER digits = {0};
    buffer_format(&digits, "%u", id);
    add_label(encoder, key, buffer_span(&digits));
}

// A location's id is that of its innermost frame in the graph.
static void add_sample(struct encoder *encoder, const struct trace *trace)
{
    const struct call_graph *graph = &encoder->graph;
    for (uint32_t node = call_graph_add(&encoder->graph, trace->stack, trace->end); node;
         node = graph->nodes.items[node].caller) {
        if (graph->frames.items[graph->nodes.items[node].frame].is_innermost)
            buffer_uleb(&encoder->inner, graph->nodes.items[node].frame);
    }
    protobuf_move(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
    buffer_uleb(&encoder->inner, trace->amount.samples);
    buffer_uleb(&encoder->inner, trace->amount.weight);
    protobuf_move(&encoder->message, SAMPLE_VALUES, &encoder->inner);

    const struct profile *profile = encoder->profile;
    const struct profile_thread *thread = &profile->threads.items[trace->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    add_label(encoder, "process", profile_text(profile, process->name));
    if (!encoder->part) {
        add_label(encoder, "thread", profile_text(profile, thread->name));
        add_id_label(encoder, "pid", process->pid);
        add_id_label(encoder, "tid", thread->tid);
    }
    if (profile_fact(profile, FACT_WALL)->number)
        add_label(encoder, "state", span_of(trace->state == SAMPLE_OFF_CPU ? "off-cpu" : "on-cpu"));
    protobuf_move(&encoder->output, PROFILE_SAMPLE, &encoder->message);
}

// pprof takes a line's file from its function, so a function has an entry for each of its files.
static uint32_t function_of(struct encoder *encoder, const struct call_frame *frame)
{
    const struct profile *profile = encoder->profile;
    const struct profile_function *function =
        &profile->functions.items[frame->frame ? frame->label.id : 0];
    string_id file = profile->locations.items[frame->location].file;
    const uint32_t key[] = {frame->label.kind, frame->label.id, file ? file : function->file};
    size_t known = interner_limit(&encoder->functions);
    uint32_t id = interner_add(&encoder->functions, (struct span){(const char *)key, sizeof key});
    if (id < known)
        return id;
    label_describe(encoder->selection, frame->label, &encoder->text);
    AUTO_BUFFER message = {0};
    protobuf_number(&message, FUNCTION_ID, id);
    protobuf_number(&message, FUNCTION_NAME, string_of(encoder, buffer_span(&encoder->text.name)));
    protobuf_number(&message, FUNCTION_FILE, stored_string(encoder, key[2]));
    protobuf_number(&message, FUNCTION_START_LINE, function->line);
    protobuf_move(&encoder->output, PROFILE_FUNCTION, &message);
    return id;
}

static void add_location(struct encoder *encoder, uint32_t id)
{
    const struct profile *profile = encoder->profile;
    const struct call_frame *innermost = &encoder->graph.frames.items[id];
    const struct profile_frame *frame = &profile->frames.items[innermost->frame];
    const struct profile_code *code = &profile->codes.items[frame->code];
    protobuf_number(&encoder->message, LOCATION_ID, id);
    protobuf_number(&encoder->message, LOCATION_MAPPING,
                    profile->functions.items[code->function].module);
    protobuf_number(&encoder->message, LOCATION_ADDRESS,
                    code->address + frame->offset - (frame->flags & FRAME_IS_RETURN_ADDRESS));
    for (const struct call_frame *call = innermost; call >= innermost - innermost->inline_depth;
         call--) {
        protobuf_number(&encoder->inner, LINE_FUNCTION, function_of(encoder, call));
        protobuf_number(&encoder->inner, LINE_NUMBER,
                        profile->locations.items[call->location].line);
        protobuf_move(&encoder->message, LOCATION_LINE, &encoder->inner);
    }
    protobuf_move(&encoder->output, PROFILE_LOCATION, &encoder->message);
}

// A native address is the one in its file, so every module starts at 0. The first is the program.
static void add_mapping(struct encoder *encoder, uint32_t id)
{
    const struct profile_module *module = &encoder->profile->modules.items[id];
    protobuf_number(&encoder->message, MAPPING_ID, id);
    protobuf_number(&encoder->message, MAPPING_LIMIT, UINT64_MAX);
    protobuf_number(&encoder->message, MAPPING_FILE, stored_string(encoder, module->path));
    protobuf_number(&encoder->message, MAPPING_BUILD_ID, stored_string(encoder, module->build_id));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        protobuf_number(&encoder->message, field, true);
    protobuf_move(&encoder->output, PROFILE_MAPPING, &encoder->message);
}

static void encode(struct encoder *encoder, const struct trace *traces, size_t count)
{
    call_graph_init(&encoder->graph, encoder->selection);
    add_header(encoder);
    // A command line may hold secrets, which a shared store is no place for.
    if (!encoder->part)
        add_comments(encoder);
    for (size_t i = 0; i < count; i++)
        add_sample(encoder, &traces[i]);
    for (uint32_t id = 1; id < encoder->profile->modules.count; id++)
        add_mapping(encoder, id);
    for (uint32_t id = 1; id < encoder->graph.frames.count; id++) {
        if (encoder->graph.frames.items[id].is_innermost)
            add_location(encoder, id);
    }
    for (uint32_t id = 0; id < interner_limit(&encoder->strings); id++)
        protobuf_bytes(&encoder->output, PROFILE_STRING, interner_get(&encoder->strings, id));
}

static void encoder_deinit(struct encoder *encoder)
{
    call_graph_deinit(&encoder->graph);
    buffer_deinit(&encoder->output);
    buffer_deinit(&encoder->message);
    buffer_deinit(&encoder->inner);
    buffer_deinit(&encoder->scratch);
    interner_deinit(&encoder->strings);
    interner_deinit(&encoder->functions);
    label_text_deinit(&encoder->text);
}

void pprof_append(struct buffer *output, const struct selection *selection)
{
    CLEANUP(encoder_deinit)
    struct encoder encoder = {.selection = selection, .profile = selection->profile};
    encode(&encoder, selection->traces.items, selection->traces.count);
    gzip_append(output, buffer_span(&encoder.output), GZIP_LEVEL);
}

void pprof_append_part(struct buffer *output, const struct selection *selection,
                       const struct pprof_part *part)
{
    CLEANUP(encoder_deinit)
    struct encoder encoder = {.selection = selection, .profile = selection->profile, .part = part};
    ON_OUT_OF_MEMORY {
        encoder_deinit(&encoder); // a recorder that pushes carries on
        memory_fail();
    }
    encode(&encoder, part->traces, part->count);
    buffer_append(output, encoder.output.items, encoder.output.count);
}
