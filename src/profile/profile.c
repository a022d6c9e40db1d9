#include "profile/profile.h"

#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

// clang-format off
#define EACH_TABLE(apply)                                                                          \
    apply(events) apply(modules) apply(functions) apply(codes) apply(frames) apply(stacks)         \
    apply(processes) apply(threads) apply(samples) apply(renames) apply(facts) apply(locations)    \
    apply(lines) apply(listings) apply(targets) apply(sources) apply(predecessors)               \
    apply(deoptimizations) apply(pauses) apply(remarks)
// clang-format on
#define ADD_BLANK_ROW(table) vec_push(&profile->table, (__typeof__(*profile->table.items)){0});
#define FREE_ROWS(table) free(profile->table.items);

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    EACH_TABLE(ADD_BLANK_ROW)
}

void profile_deinit(struct profile *profile)
{
    EACH_TABLE(FREE_ROWS)
    interner_deinit(&profile->strings);
    interner_deinit(&profile->module_keys);
    interner_deinit(&profile->function_keys);
    interner_deinit(&profile->location_keys);
    map_deinit(&profile->stack_ids);
    map_deinit(&profile->fact_rows);
    map_deinit(&profile->unknown_codes);
    map_deinit(&profile->placeholder_frames);
    *profile = (struct profile){0};
}

string_id profile_string(struct profile *profile, struct span text)
{
    return interner_add(&profile->strings, text);
}

// The keys are added in step with the rows, so a key's id is its row's index.
#define INTERN_ROW(keys, table, row)                                                               \
    ({                                                                                             \
        vec_reserve(table, (table)->count + 1);                                                    \
        uint32_t id_ = interner_add(keys, (struct span){(const char *)&(row), sizeof(row)});       \
        id_ < (table)->count ? id_ : profile_append(table, row);                                   \
    })

uint32_t profile_module(struct profile *profile, struct span path, struct span build_id)
{
    struct profile_module module = {.path = profile_string(profile, path)};
    module.build_id = profile_string(profile, build_id);
    return INTERN_ROW(&profile->module_keys, &profile->modules, module);
}

uint32_t profile_function(struct profile *profile, struct profile_function function)
{
    return INTERN_ROW(&profile->function_keys, &profile->functions, function);
}

uint32_t profile_location(struct profile *profile, struct profile_location location)
{
    return INTERN_ROW(&profile->location_keys, &profile->locations, location);
}

uint32_t profile_unknown_code(struct profile *profile, const char *name, const char *module)
{
    struct profile_function function = {.name = profile_string(profile, span_of(name))};
    function.module = *module ? profile_module(profile, span_of(module), span_of("")) : 0;
    uint32_t id = profile_function(profile, function);
    uint32_t row = (uint32_t)map_get(&profile->unknown_codes, id);
    if (!row) {
        row = profile_append(&profile->codes, (struct profile_code){.function = id});
        map_set(&profile->unknown_codes, id, row);
    }
    return row;
}

uint32_t profile_add_frame(struct profile *profile, uint32_t code, uint64_t offset,
                           bool is_return_address)
{
    uint8_t flags = is_return_address ? FRAME_IS_RETURN_ADDRESS : 0;
    return profile_append(&profile->frames,
                          (struct profile_frame){.offset = offset, .code = code, .flags = flags});
}

// A new stack's frames are added one after another. So most stacks are in the row after their
// caller's, and only the others need the index.
uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
    if (caller + 1 == profile->stacks.count)
        return profile_append(&profile->stacks, (struct profile_stack){caller, frame});
    const struct profile_stack *next = &profile->stacks.items[caller + 1];
    if (next->caller == caller && next->frame == frame)
        return caller + 1;
    uint64_t key = map_pair_key(caller, frame);
    uint32_t id = (uint32_t)map_get(&profile->stack_ids, key);
    if (!id) {
        id = profile_append(&profile->stacks, (struct profile_stack){caller, frame});
        map_set(&profile->stack_ids, key, id);
    }
    return id;
}

static void note_change(uint32_t *first_changed, uint32_t row)
{
    *first_changed = *first_changed ? MIN(*first_changed, row) : row;
}

void profile_name_thread(struct profile *profile, uint32_t thread, struct span name)
{
    if (!thread)
        return;
    struct profile_thread *row = &profile->threads.items[thread];
    struct profile_process *process = &profile->processes.items[row->process];
    row->name = profile_string(profile, name);
    note_change(&profile->first_changed_thread, thread);
    if (row->process && process->pid == row->tid) {
        process->name = row->name;
        note_change(&profile->first_changed_process, row->process);
    }
}

void profile_set_fact(struct profile *profile, const char *key, uint64_t number, const char *text)
{
    struct profile_fact fact = {.number = number, .key = profile_string(profile, span_of(key))};
    fact.text = profile_string(profile, span_of(text));
    uint64_t row = map_get(&profile->fact_rows, fact.key);
    const struct profile_fact *current = &profile->facts.items[row];
    if (!row || current->number != fact.number || current->text != fact.text)
        map_set(&profile->fact_rows, fact.key, profile_append(&profile->facts, fact));
}

void profile_warn(struct profile *profile, const char *topic, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_BUFFER key = {0};
    buffer_format(&key, FACT_WARNING_PREFIX "%s", topic);
    profile_set_fact(profile, buffer_text(&key), 0, text);
}

bool profile_has_warning(const struct profile *profile, const char *topic)
{
    AUTO_FREE char *key = memory_format(FACT_WARNING_PREFIX "%s", topic);
    return profile_fact(profile, key)->key;
}

const struct profile_fact *profile_fact(const struct profile *profile, const char *key)
{
    map_each (slot, &profile->fact_rows) {
        if (span_is(profile_text(profile, (string_id)slot->key), key))
            return &profile->facts.items[slot->value];
    }
    return &profile->facts.items[0];
}

bool profile_fact_holds(const struct profile *profile, const struct profile_fact *fact)
{
    return &profile->facts.items[map_get(&profile->fact_rows, fact->key)] == fact;
}

bool profile_event_is_runtimes(const struct profile *profile, uint32_t event)
{
    struct span name = profile_text(profile, profile->events.items[event].name);
    return span_is(name, EVENT_ALLOCATIONS) || span_is(name, EVENT_LOCK_WAITS);
}

uint64_t profile_time_since_start(const struct profile *profile, uint64_t time)
{
    return time - MIN(time, profile_fact(profile, FACT_START)->number);
}

uint64_t profile_count_samples(const struct profile *profile, uint32_t event)
{
    uint64_t count = 0;
    profile_each (sample, &profile->samples)
        count += !event || sample->event == event ? sample_count_of(sample) : 0;
    return count;
}

const char *code_kind_name(unsigned kind)
{
    static const char *const names[CODE_KIND_COUNT] = {"unknown", "native", "kernel", "interpreted",
                                                       "jit"};
    return names[kind < CODE_KIND_COUNT ? kind : CODE_UNKNOWN];
}
