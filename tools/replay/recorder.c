#include "recorder.h"

#include "base/clock.h"
#include "bpf/walk.h"
#include "capture/sampler.h"
#include "profile/lines.h"

static const struct thread_state *walked_state;
static struct remote_memory *walked_memory;

// As in the kernel, it takes the rest of a page or nothing.
static bool bpf_walk_read(void *to, uint32_t size, uint64_t address)
{
    uint64_t sp = walked_state->registers.values[REGISTER_SP];
    struct span stack = walked_state->stack;
    bool is_readable = false;
    for (uint64_t i = 0, offset = address - sp; i < size; i++, offset++) {
        is_readable |= offset < stack.size;
        ((uint8_t *)to)[i] = offset < stack.size ? (uint8_t)stack.data[offset] : 0;
    }
    size_t count = size;
    // It reads the stack up to the end of a page, and anything else in small parts.
    return is_readable ||
           (walked_memory && size <= sizeof(uint64_t[VM_BLOCK_WORDS]) &&
            walked_memory->read(walked_memory, address, to, &count) == READ_DONE && count == size);
}

static uint32_t bpf_walk_look_up(const struct bpf_tables *shared, struct bpf_walk *walk,
                                 uint64_t address)
{
    return bpf_find_rule(shared, &walk->process, address);
}

void recorder_init(struct recorder *recorder)
{
    *recorder = (struct recorder){0};
    profile_init(&recorder->profile);
    pipeline_init(&recorder->pipeline, &recorder->profile, &(struct pipeline_options){0});
}

void recorder_deinit(struct recorder *recorder)
{
    pipeline_deinit(&recorder->pipeline);
    profile_deinit(&recorder->profile);
    free(recorder->tables);
    free(recorder->walk);
}

static struct profile_sample send(struct recorder *recorder, const struct thread_state *state,
                                  enum event_type type, struct event_sample sample)
{
    sample.ip = state->registers.values[REGISTER_PC];
    pipeline_handle(&recorder->pipeline,
                    &(struct event){type, state->pid, state->tid, clock_now(), .sample = sample});
    stacks_retry(&recorder->pipeline.stacks, UINT64_MAX);
    return *vec_last(&recorder->profile.samples);
}

struct profile_sample recorder_walk_copy(struct recorder *recorder,
                                         const struct thread_state *state)
{
    return send(recorder, state, EVENT_SAMPLE,
                (struct event_sample){.registers = state->registers,
                                      .stack = state->stack,
                                      .stack_limit = LARGEST_STACK_COPY});
}

static void walk_vm_stack(const struct bpf_tables *tables, struct bpf_walk *walk,
                          bool is_main_thread)
{
    const struct vm_stack_layout *layout = bpf_walk_vm_layout(tables, walk);
    if (bpf_walk_begin_vm_stack(tables, walk, is_main_thread))
        vm_stack_find_thread(layout, &walk->vm);
    vm_stack_rewind(layout, &walk->vm);
    for (int step = 0; step < MOST_VM_STACK_FRAMES && vm_stack_step(layout, &walk->vm); step++) {
        vm_stack_resolve(layout, &walk->vm, step == 0);
        bpf_walk_emit_resolved(tables, walk);
    }
    bpf_walk_end_vm_stack(tables, walk);
}

bool recorder_walk_in_bpf(struct recorder *recorder, const struct thread_state *state,
                          struct profile_sample *sample)
{
    if (!recorder->tables) {
        recorder->tables = memory_zeroed(1, sizeof *recorder->tables);
        recorder->walk = memory_zeroed(1, sizeof *recorder->walk);
        recorder->tables->copy_size = LARGEST_STACK_COPY;
        pipeline_use_bpf_tables(&recorder->pipeline, recorder->tables);
    }
    struct bpf_walk *walk = recorder->walk;
    const struct process *process = map_get_pointer(&recorder->pipeline.tasks.running, state->pid);
    walked_state = state;
    walked_memory = process->target.memory;
    memcpy(walk->registers, state->registers.values, sizeof state->registers.values);
    walk->sample.process_key = state->pid;
    bool goes_on = bpf_walk_begin(recorder->tables, walk);
    if (goes_on && walk->process.vm_root)
        walk_vm_stack(recorder->tables, walk, state->pid == state->tid);
    while (goes_on) {
        bpf_walk_step_quickly(walk);
        goes_on = bpf_walk_step(recorder->tables, walk);
    }
    bool needs_copy = bpf_walk_end(recorder->tables, walk);
    const uint64_t *words = walk->sample.words;
    size_t vm_count = walk->sample.vm_word_count;
    *sample = send(recorder, state, needs_copy ? EVENT_WALK_HINT : EVENT_SAMPLE,
                   (struct event_sample){
                       .vm_stack = {(const char *)words, vm_count * sizeof *words},
                       .bpf_frames = {(const char *)(words + vm_count),
                                      (walk->sample.word_count - vm_count) * sizeof *words},
                       .bpf_event = 1,
                       .process_key = walk->sample.process_key,
                       .bpf_outcome = walk->sample.outcome,
                   });
    if (needs_copy)
        *sample = recorder_walk_copy(recorder, state);
    return !needs_copy;
}

static void describe_frame(const struct profile *profile, struct profile_location place,
                           string_id tier, struct buffer *text)
{
    buffer_format(text, "%s",
                  profile_text(profile, profile->functions.items[place.function].name).data);
    if (tier)
        buffer_format(text, " (%s)", profile_text(profile, tier).data);
    if (place.line)
        buffer_format(text, " at %s:%u", profile_text(profile, place.file).data, place.line);
    buffer_u8(text, '\n');
}

void recorder_describe_stack(struct recorder *recorder, struct profile_sample sample,
                             bool with_places, struct buffer *text)
{
    struct profile *profile = &recorder->profile;
    if (with_places)
        lines_prepare(profile);
    for (uint32_t stack = sample.stack; stack; stack = profile->stacks.items[stack].caller) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        const struct profile_code *code = &profile->codes.items[frame->code];
        struct profile_location place = profile->locations.items[with_places ? frame->location : 0];
        for (; place.caller; place = profile->locations.items[place.caller])
            describe_frame(profile, place, profile_string(profile, span_of("inlined")), text);
        place.function = code->function;
        describe_frame(profile, place, code->tier, text);
    }
}

const char *recorder_describe_end(struct profile_sample sample)
{
    static const char *const names[STACK_STATUS_COUNT] = {"complete", "truncated", "broken"};
    return names[stack_status_of(sample.end)];
}

void recorder_describe_sites(const struct recorder *recorder, uint32_t pid, struct buffer *bytes)
{
    const struct pipeline *pipeline = &recorder->pipeline;
    const struct process_sites *sites =
        stacks_sites_of(&pipeline->stacks, map_get_pointer(&pipeline->tasks.running, pid));
    site_table_each (site, &sites->table) {
        const struct code_site *base = &site->base;
        const uint8_t findings[] = {
            base->is_code,         base->is_root,
            base->has_frame,       (uint8_t)base->source,
            base->vm_tag,          site->has_call_check ? (uint8_t)site->call_check : UINT8_MAX,
            site->function != NULL};
        buffer_u64(bytes, site->pc);
        buffer_append(bytes, findings, sizeof findings);
        buffer_append(bytes, &base->rule, sizeof base->rule);
        buffer_append(bytes, &base->vm_slots, sizeof base->vm_slots);
    }
}
