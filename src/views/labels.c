#include "views/labels.h"

#include "views/category.h"

// Innermost first.
static void add_calls(const struct selection *selection, const struct profile_frame *frame,
                      enum label_kind kind, label_list *labels)
{
    const struct profile *profile = selection->profile;
    uint32_t id = frame->location;
    for (; profile->locations.items[id].caller; id = profile->locations.items[id].caller) {
        const struct profile_location *location = &profile->locations.items[id];
        if (selection->folds_inlines)
            continue;
        vec_push(labels, kind == LABEL_LINE && location->line
                             ? (struct label){LABEL_LINE, selection->first_with_line[id], true}
                             : (struct label){LABEL_FUNCTION, location->function, true});
    }
    vec_push(labels, kind == LABEL_LINE && profile->locations.items[id].line
                         ? (struct label){LABEL_LINE, selection->first_with_line[id], false}
                         : (struct label){LABEL_FUNCTION,
                                          profile->codes.items[frame->code].function, false});
}

static void add_frame(const struct selection *selection, uint32_t row, enum label_kind kind,
                      label_list *labels)
{
    const struct profile *profile = selection->profile;
    const struct profile_frame *frame = &profile->frames.items[row];
    if (kind != LABEL_MODULE && kind != LABEL_TIER) {
        add_calls(selection, frame, kind, labels);
        return;
    }
    uint32_t function = profile->codes.items[frame->code].function;
    uint32_t id = kind == LABEL_TIER ? selection->first_with_tier[frame->code]
                                     : profile->functions.items[function].module;
    if (id)
        vec_push(labels, (struct label){kind, id, false});
}

void frame_labels_init(struct frame_labels *frames, const struct selection *selection,
                       enum label_kind kind)
{
    size_t count = selection->profile->frames.count;
    *frames = (struct frame_labels){selection->profile,
                                    .starts = memory_zeroed(count + 1, sizeof *frames->starts)};
    for (uint32_t row = 0; row < count; row++) {
        add_frame(selection, row, kind, &frames->labels);
        frames->starts[row + 1] = (uint32_t)frames->labels.count;
    }
}

void frame_labels_deinit(struct frame_labels *frames)
{
    vec_deinit(&frames->labels);
    free(frames->starts);
}

void labels_of_frames(const struct selection *selection, const struct trace *trace,
                      label_list *labels)
{
    const struct profile *profile = selection->profile;
    labels->count = 0;
    for (uint32_t stack = trace->stack; stack; stack = profile->stacks.items[stack].caller)
        add_frame(selection, profile->stacks.items[stack].frame, LABEL_FUNCTION, labels);
    vec_reverse_from(labels, 0);
}

struct label label_of_task(const struct selection *selection, const struct trace *trace,
                           enum label_kind kind)
{
    if (kind == LABEL_CLASS)
        return (struct label){kind, trace->object_class, false};
    if (kind == LABEL_ACTIVITY || kind == LABEL_ORIGIN)
        return (struct label){kind, kind == LABEL_ORIGIN ? trace->origin : trace->activity, false};
    uint32_t process = selection->profile->threads.items[trace->thread].process;
    return (struct label){kind, kind == LABEL_THREAD ? trace->thread : process, false};
}

static void append_name(struct buffer *output, struct span name)
{
    name = name.size ? name : span_of("[unknown]");
    buffer_append(output, name.data, name.size);
}

static void describe_function(const struct selection *selection, uint32_t id,
                              struct label_text *text)
{
    const struct profile *profile = selection->profile;
    const struct profile_function *function = &profile->functions.items[id];
    append_name(&text->name, profile_text(profile, function->name));
    text->kind = selection->function_kinds[id];
    bool is_generated = code_is_generated(text->kind);
    struct language_function facts = language_function_of(selection->language, id);
    text->is_users_jit_code = is_generated && !(function->flags & FUNCTION_IS_RUNTIME);
    text->is_dependency = facts.is_language && facts.origin == ORIGIN_DEPENDENCY;

    struct span file = profile_text(profile, function->file);
    struct span module = profile_text(profile, profile->modules.items[function->module].path);
    struct span place = is_generated && file.size ? file : module;
    if (!(function->flags & FUNCTION_IS_RUNTIME))
        place = is_generated && file.size ? language_short_path(selection->language, function->file)
                                          : span_base_name(module);
    buffer_append(&text->place, place.data, place.size);
    if (is_generated && file.size && function->line)
        buffer_format(&text->place, ":%u", function->line);
    if (!is_generated && file.size && function->flags & FUNCTION_SHARES_NAME)
        buffer_format(&text->place, " %.*s:%u", SPAN_ARGS(span_base_name(file)), function->line);
    if (function->column && function->flags & FUNCTION_SHARES_LINE)
        buffer_format(&text->place, ":%u", function->column);
    // A nameless function is called after its place already.
    if (is_generated && span_contains(buffer_span(&text->name), buffer_text(&text->place)))
        text->place.count = 0;
}

static void describe_line(const struct selection *selection, uint32_t id, struct label_text *text)
{
    const struct profile *profile = selection->profile;
    const struct profile_location *location = &profile->locations.items[id];
    describe_function(selection, location->function, text);
    text->place.count = 0;
    buffer_append(&text->place, text->name.items, text->name.count);
    text->name.count = 0;
    append_name(&text->name, language_short_path(selection->language, location->file));
    buffer_format(&text->name, ":%u", location->line);
}

static void describe_tier(const struct profile *profile, uint32_t id, struct label_text *text)
{
    const struct profile_code *code = &profile->codes.items[id];
    append_name(&text->name, tier_name_of(profile, code));
    if (code_is_generated(code->kind) && code->tier)
        buffer_format(&text->place, "%s", code_kind_name(code->kind));
}

void label_describe(const struct selection *selection, struct label label, struct label_text *text)
{
    const struct profile *profile = selection->profile;
    text->name.count = text->place.count = 0;
    text->kind = CODE_NATIVE;
    text->is_users_jit_code = text->is_dependency = false;
    if (label.kind == LABEL_FUNCTION) {
        describe_function(selection, label.id, text);
    } else if (label.kind == LABEL_LINE) {
        describe_line(selection, label.id, text);
    } else if (label.kind == LABEL_TIER) {
        describe_tier(profile, label.id, text);
    } else if (label.kind == LABEL_MODULE) {
        struct span path = profile_text(profile, profile->modules.items[label.id].path);
        append_name(&text->name, span_base_name(path));
        if (path.size != text->name.count)
            buffer_append(&text->place, path.data, path.size);
    } else if (label.kind == LABEL_THREAD) {
        const struct profile_thread *thread = &profile->threads.items[label.id];
        append_name(&text->name, profile_text(profile, thread->name));
        buffer_format(&text->place, "thread %u of process %u", thread->tid,
                      profile->processes.items[thread->process].pid);
    } else if (label.kind == LABEL_PROCESS) {
        const struct profile_process *process = &profile->processes.items[label.id];
        append_name(&text->name, profile_text(profile, process->name));
        buffer_format(&text->place, "process %u", process->pid);
    } else if (label.kind == LABEL_CLASS) {
        append_name(&text->name, profile_text(profile, profile->functions.items[label.id].name));
    } else if (label.kind == LABEL_ACTIVITY) {
        append_name(&text->name, span_of(activity_names[label.id]));
    } else if (label.kind == LABEL_ORIGIN) {
        append_name(&text->name, span_of(origin_names[label.id]));
    } else {
        buffer_format(&text->name, label.id == STACK_TRUNCATED ? "[truncated]" : "[broken]");
        text->kind = CODE_UNKNOWN;
    }
    if (label.is_inlined)
        buffer_format(&text->place, " (inlined)");
}

void label_text_deinit(struct label_text *text)
{
    buffer_deinit(&text->name);
    buffer_deinit(&text->place);
}
