#include "views/language_stacks.h"

// clang-format off
#define EACH_EXTENDED_TABLE(apply)                                                                 \
    apply(strings.runs) apply(functions) apply(codes) apply(locations) apply(frames) apply(stacks)
// clang-format on
#define DETACH(table) memset(&profile->table, 0, sizeof profile->table);
#define COPY_ROWS(table)                                                                           \
    vec_extend(&profile->table, original->table.count);                                            \
    if (original->table.count)                                                                     \
        memcpy(profile->table.items, original->table.items,                                        \
               original->table.count * sizeof *original->table.items);
#define FREE_ROWS(table) free(profile->table.items);

static void copy_profile(struct profile *profile, const struct profile *original)
{
    *profile = *original;
    EACH_EXTENDED_TABLE(DETACH)
    profile->stack_ids = (struct map){0};
    EACH_EXTENDED_TABLE(COPY_ROWS)
}

void language_stacks_deinit(struct language_stacks *stacks)
{
    struct profile *profile = &stacks->profile;
    EACH_EXTENDED_TABLE(FREE_ROWS)
    map_deinit(&profile->stack_ids);
    free(stacks->shown);
    free(stacks->collecting);
}

static uint32_t add_placeholder(struct profile *profile, enum placeholder placeholder)
{
    vec_push(&profile->strings.runs, span_of(placeholder_names[placeholder]));
    struct profile_function function = {.name = (string_id)profile->strings.runs.count};
    struct profile_code code = {.function = profile_append(&profile->functions, function),
                                .kind = CODE_NATIVE};
    uint32_t frame = profile_add_frame(profile, profile_append(&profile->codes, code), 0, false);
    return profile_append(&profile->stacks, (struct profile_stack){0, frame});
}

static bool is_own(const struct language_stacks *stacks, uint32_t function)
{
    return stacks->language->functions[function].origin == ORIGIN_OWN;
}

// A frame may hold the user's calls inlined into a dependency's, and the other way round. Returns
// one with only the user's, or 0.
static uint32_t add_own_frame(struct language_stacks *stacks, uint32_t row)
{
    struct profile *profile = &stacks->profile;
    struct profile_frame frame = profile->frames.items[row];
    struct profile_code code = profile->codes.items[frame.code];
    if (!profile->locations.items[frame.location].caller)
        return is_own(stacks, code.function) ? row : 0;
    size_t first = profile->locations.count;
    for (uint32_t id = frame.location; id; id = profile->locations.items[id].caller) {
        if (is_own(stacks, profile->locations.items[id].function))
            vec_push(&profile->locations, profile->locations.items[id]);
    }
    if (first == profile->locations.count)
        return 0;
    vec_reverse_from(&profile->locations, first);
    for (size_t id = first; id < profile->locations.count; id++)
        profile->locations.items[id].caller = id > first ? (uint32_t)id - 1 : 0;
    frame.location = (uint32_t)profile->locations.count - 1;
    if (!is_own(stacks, code.function)) {
        code.function = profile->locations.items[first].function;
        frame.code = profile_append(&profile->codes, code);
    }
    return profile_append(&profile->frames, frame);
}

static void add_stacks(struct language_stacks *stacks, bool is_own_only)
{
    const struct language *language = stacks->language;
    const struct profile *original = language->profile;
    CLEANUP(map_deinit) struct map own_frames = {0}; // each plus 1
    uint32_t collector = stacks->profile.stacks.items[stacks->roots[PLACEHOLDER_COLLECTION]].frame;
    for (uint32_t row = 1; row < original->stacks.count; row++) {
        const struct profile_stack *stack = &original->stacks.items[row];
        uint32_t frame = language->stacks[row].innermost == row ? stack->frame : 0;
        if (frame && is_own_only) {
            if (!map_get(&own_frames, frame))
                map_set(&own_frames, frame, (uint64_t)add_own_frame(stacks, frame) + 1);
            frame = (uint32_t)(map_get(&own_frames, frame) - 1);
        }
        uint32_t shown = stacks->shown[stack->caller];
        // Few of a large profile's stacks become equal, so looking for those would not pay.
        if (frame)
            shown = profile_append(&stacks->profile.stacks, (struct profile_stack){shown, frame});
        stacks->shown[row] = shown;
        if (shown &&
            language_placeholder(language, row, 0, SAMPLE_ON_CPU) == PLACEHOLDER_COLLECTION)
            stacks->collecting[row] = profile_stack(&stacks->profile, shown, collector);
    }
}

void language_stacks_init(struct language_stacks *stacks, const struct language *language,
                          bool is_own_only)
{
    const struct profile *original = language->profile;
    *stacks = (struct language_stacks){.language = language};
    copy_profile(&stacks->profile, original);
    stacks->shown = memory_zeroed(original->stacks.count, sizeof *stacks->shown);
    stacks->collecting = memory_zeroed(original->stacks.count, sizeof *stacks->collecting);
    for (enum placeholder each = PLACEHOLDER_COLLECTION; each < PLACEHOLDER_COUNT; each++)
        stacks->roots[each] = add_placeholder(&stacks->profile, each);
    add_stacks(stacks, is_own_only);
}

uint32_t language_stacks_find(const struct language_stacks *stacks,
                              const struct profile_sample *sample)
{
    if (stacks->collecting[sample->stack])
        return stacks->collecting[sample->stack];
    if (stacks->shown[sample->stack])
        return stacks->shown[sample->stack];
    enum placeholder placeholder =
        language_placeholder(stacks->language, sample->stack, sample->thread, sample->state);
    return stacks->roots[placeholder ? placeholder : PLACEHOLDER_DEPENDENCIES];
}
