#include "views/selection.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "views/category.h"
#include "views/function_patterns.h"

enum { MOST_HIDDEN_FOR_EACH_SHOWN = 20, PREFETCH_DISTANCE = 16 };

const char *const frame_choice_names[] = {"", "all", "language", "own"};

// One of the things that can be filtered by name or number.
struct filter_field {
    const char *noun, *listing;
    size_t count;
    struct span (*name_of)(const struct profile *profile, size_t row, uint64_t *number);
    // In place of `name_of`, for what has more ways to be named.
    bool (*matches)(const struct profile *profile, uint32_t row, const char *pattern, bool exactly);
};

static struct span thread_name(const struct profile *profile, size_t row, uint64_t *number)
{
    *number = profile->threads.items[row].tid;
    return profile_text(profile, profile->threads.items[row].name);
}

static struct span process_name(const struct profile *profile, size_t row, uint64_t *number)
{
    *number = profile->processes.items[row].pid;
    return profile_text(profile, profile->processes.items[row].name);
}

static struct span tier_name(const struct profile *profile, size_t row, uint64_t *number)
{
    *number = 0;
    return tier_name_of(profile, &profile->codes.items[row]);
}

// Its rows count from 1, as a table's do.
static struct span activity_name(const struct profile *profile, size_t row, uint64_t *number)
{
    (void)profile;
    *number = 0;
    return span_of(activity_names[row - 1]);
}

static bool row_matches(const struct profile *profile, const struct filter_field *field, size_t row,
                        const char *pattern, bool exactly)
{
    if (field->matches)
        return field->matches(profile, (uint32_t)row, pattern, exactly);
    struct cursor digits = cursor_over(span_of(pattern));
    uint64_t number, wanted = cursor_decimal(&digits);
    struct span name = field->name_of(profile, row, &number);
    return exactly ? span_is(name, pattern) || (wanted && !cursor_left(&digits) && number == wanted)
                   : span_contains(name, pattern);
}

static bool mark_matches(const struct profile *profile, const struct filter_field *field,
                         const char *pattern, bool exactly, bool *marks)
{
    bool found = false;
    for (size_t row = 1; row < field->count; row++) {
        if (row_matches(profile, field, row, pattern, exactly))
            found = marks[row] = true;
    }
    return found;
}

// Sets `*marks` to a flag for each row, or leaves it NULL if all rows pass.
static bool match(const struct profile *profile, struct filter_field field,
                  const pattern_list *patterns, bool **marks, struct error *error)
{
    if (patterns->count)
        *marks = memory_zeroed(field.count, sizeof **marks);
    const char *unmatched = NULL;
    vec_each (pattern, patterns) {
        if (!mark_matches(profile, &field, *pattern, true, *marks) &&
            !mark_matches(profile, &field, *pattern, false, *marks) && !unmatched)
            unmatched = *pattern;
    }
    return !unmatched ||
           error_set(error, "no %s in the profile matches '%s'. `jitscope report %s` lists them.",
                     field.noun, unmatched, field.listing);
}

static bool choose_event(struct selection *selection, const char *wanted, struct error *error)
{
    const struct profile *profile = selection->profile;
    selection->event = profile->events.count > 1;
    if (!wanted)
        return true;
    AUTO_BUFFER names = {0};
    for (uint32_t row = 1; row < profile->events.count; row++) {
        struct span name = profile_text(profile, profile->events.items[row].name);
        selection->event = row;
        if (span_is(name, wanted))
            return true;
        buffer_format(&names, "%s%.*s", row > 1 ? ", " : "", SPAN_ARGS(name));
    }
    return error_set(error, "the profile has no event named '%s'. It has: %s.", wanted,
                     buffer_text(&names));
}

static bool *mark_stacks(const struct profile *profile, const bool *functions)
{
    bool *stacks = memory_zeroed(profile->stacks.count, sizeof *stacks);
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_stack *stack = &profile->stacks.items[row];
        stacks[row] = stacks[stack->caller] || functions[profile_code_of(profile, row)->function];
        for (uint32_t id = profile->frames.items[stack->frame].location; id;
             id = profile->locations.items[id].caller)
            stacks[row] |= functions[profile->locations.items[id].function];
    }
    return stacks;
}

// `firsts` gives the first row that had each key.
static uint32_t first_with(struct interner *keys, struct map *firsts, struct span key, uint32_t row)
{
    uint32_t id = interner_add(keys, key);
    if (!map_get(firsts, id))
        map_set(firsts, id, row);
    return (uint32_t)map_get(firsts, id);
}

static void index_profile(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    uint8_t *kinds = selection->function_kinds = memory_zeroed(profile->functions.count, 1);
    selection->first_with_line = memory_zeroed(profile->locations.count, sizeof(uint32_t));
    selection->first_with_tier = memory_zeroed(profile->codes.count, sizeof(uint32_t));
    CLEANUP(interner_deinit) struct interner keys = {0};
    CLEANUP(map_deinit) struct map firsts = {0};
    for (uint32_t row = 1; row < profile->codes.count; row++) {
        const struct profile_code *code = &profile->codes.items[row];
        const uint32_t key[] = {tier_kind_of(profile, code),
                                interner_add(&keys, tier_name_of(profile, code))};
        selection->first_with_tier[row] =
            first_with(&keys, &firsts, (struct span){(const char *)key, sizeof key}, row);
        if (code->kind < CODE_KIND_COUNT)
            kinds[code->function] = MAX(kinds[code->function], code->kind);
    }
    for (uint32_t row = 1; row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        const uint32_t key[] = {location->function, location->file, location->line};
        selection->first_with_line[row] =
            first_with(&keys, &firsts, (struct span){(const char *)key, sizeof key}, row);
        // A function that was only ever inlined is of its host's kind, or native if that has no
        // name.
        if (location->caller && !kinds[location->function])
            kinds[location->function] =
                MAX(kinds[profile->locations.items[location->caller].function], CODE_NATIVE);
    }
}

// A stack is nearly always seen in one way only. Its further traces are in a map.
struct trace_index {
    uint32_t *first_by_stack; // from 1
    struct map others;
};

static bool is_trace_of(const struct trace *trace, const struct profile_sample *sample)
{
    return trace->stack == sample->stack && trace->thread == sample->thread &&
           trace->end == sample->end && trace->state == sample->state;
}

static enum activity activity_of(const struct selection *selection,
                                 const struct profile_sample *sample)
{
    return language_activity(selection->language, sample->stack, sample->thread, sample->state);
}

struct trace selection_trace_of(const struct selection *selection,
                                const struct profile_sample *sample)
{
    uint32_t innermost = selection->language->stacks[sample->stack].innermost;
    const struct profile *profile = selection->profile;
    const struct profile_frame *frame =
        &profile->frames.items[profile->stacks.items[innermost ? innermost : sample->stack].frame];
    const struct profile_location *location = &profile->locations.items[frame->location];
    uint32_t function = location->caller && !selection->folds_inlines
                            ? location->function
                            : profile->codes.items[frame->code].function;
    return (struct trace){
        sample->thread,
        sample->stack,
        sample->end,
        sample->state,
        .activity = (uint8_t)activity_of(selection, sample),
        .origin = selection->language->functions[function].origin,
        .object_class =
            selection->has_classes ? profile_code_of(profile, sample->stack)->function : 0,
    };
}

static struct trace *trace_of(struct selection *selection, struct trace_index *index,
                              const struct profile_sample *sample)
{
    uint32_t *first = &index->first_by_stack[sample->stack];
    uint64_t key = map_pair_key(sample->stack, sample->thread);
    for (uint64_t number = *first; number;
         number = map_get(&index->others, key += 0x9e3779b97f4a7c15)) {
        if (is_trace_of(&selection->traces.items[number - 1], sample))
            return &selection->traces.items[number - 1];
    }
    vec_push(&selection->traces, selection_trace_of(selection, sample));
    if (*first)
        map_set(&index->others, key, selection->traces.count);
    else
        *first = (uint32_t)selection->traces.count;
    return vec_last(&selection->traces);
}

static void add_sample(struct selection *selection, struct trace_index *index,
                       const struct profile_sample *sample)
{
    struct trace *trace = trace_of(selection, index, sample);
    struct amount amount = {sample_count_of(sample), sample->weight};
    if (sample->state == SAMPLE_OFF_CPU)
        amount_add(&selection->off_cpu, amount);
    if (selection->language->stacks[sample->stack].innermost)
        amount_add(&selection->in_language, amount);
    amount_add(&selection->activities[trace->activity], amount);
    amount_add(&trace->amount, amount);
    amount_add(&selection->total, amount);
}

// How many of a run's samples come before `time`.
static uint64_t count_before(const struct profile_sample *run, uint64_t period, uint64_t time)
{
    return time > run->time ? MIN((time - run->time - 1) / period + 1, sample_count_of(run)) : 0;
}

static bool passes_stack_filters(const struct selection *selection,
                                 const struct profile_sample *sample)
{
    const struct profile *profile = selection->profile;
    if (selection->codes) {
        uint32_t stack = selection->language->stacks[sample->stack].innermost;
        if (!selection->codes[profile->frames.items[profile->stacks.items[stack].frame].code])
            return false;
    }
    if (selection->allowed_activities &&
        !selection->allowed_activities[activity_of(selection, sample) + 1])
        return false;
    // A function may be one that is left out, or a placeholder.
    return !selection->stacks || selection->stacks[sample->stack] ||
           (selection->language_stacks &&
            selection->stacks[language_stacks_find(selection->language_stacks, sample)]);
}

bool selection_take(const struct selection *selection, const struct profile_sample *sample,
                    struct profile_sample *part)
{
    uint32_t process = selection->profile->threads.items[sample->thread].process;
    if (sample->event != selection->event ||
        selection->cpu == (sample->state == SAMPLE_OFF_CPU ? CPU_ON : CPU_OFF) ||
        !passes_stack_filters(selection, sample) ||
        (selection->threads && !selection->threads[sample->thread]) ||
        (selection->processes && !selection->processes[process]))
        return false;
    *part = *sample;
    if (selection->mixed)
        part->stack = language_stacks_find(selection->language_stacks, sample);
    part->weight = MAX(sample->weight, 1);
    if (!sample->repeats)
        return sample->time >= selection->from && sample->time < selection->to;
    uint64_t period = MAX(sample->weight / sample_count_of(sample), 1);
    uint64_t first = count_before(sample, period, selection->from);
    uint64_t end = count_before(sample, period, selection->to);
    part->time += first * period;
    part->weight = (end - first) * period;
    part->repeats = (uint32_t)(end - first - 1);
    return first < end;
}

static bool has_process_of(const struct selection *selection, uint32_t thread)
{
    return !selection->processes ||
           selection->processes[selection->profile->threads.items[thread].process];
}

bool selection_has_deoptimization(const struct selection *selection,
                                  const struct profile_deoptimization *deoptimization)
{
    return deoptimization->time >= selection->from && deoptimization->time < selection->to &&
           has_process_of(selection, deoptimization->thread) &&
           (!selection->threads || selection->threads[deoptimization->thread]) &&
           (!selection->codes || selection->codes[deoptimization->code]);
}

// It may have stopped any thread of its process.
bool selection_has_pause(const struct selection *selection, const struct profile_pause *pause)
{
    return pause->start >= selection->from && pause->start < selection->to &&
           has_process_of(selection, pause->thread);
}

static struct span unit_of(const struct selection *selection)
{
    return profile_text(selection->profile,
                        selection->profile->events.items[selection->event].unit);
}

bool selection_is_of_time(const struct selection *selection)
{
    return span_is(unit_of(selection), "nanoseconds");
}

struct short_text selection_format_weight(const struct selection *selection, uint64_t weight)
{
    if (selection_is_of_time(selection))
        return text_duration(weight);
    return span_is(unit_of(selection), "bytes") ? text_bytes(weight) : text_count(weight);
}

static void add_samples(struct selection *selection)
{
    struct trace_index index = {.first_by_stack = memory_zeroed(selection->profile->stacks.count,
                                                                sizeof *index.first_by_stack)};
    struct profile_sample part;
    const struct profile *profile = selection->profile;
    profile_each (sample, &profile->samples) {
        // A large profile's stacks are far more than the cache holds.
        uint32_t later = sample[MIN(PREFETCH_DISTANCE, vec_last(&profile->samples) - sample)].stack;
        __builtin_prefetch(&index.first_by_stack[later]);
        __builtin_prefetch(&selection->language->stacks[later]);
        __builtin_prefetch(&profile->stacks.items[later]);
        if (selection_take(selection, sample, &part))
            add_sample(selection, &index, &part);
    }
    free(index.first_by_stack);
    map_deinit(&index.others);
}

// Language frames would hide nearly everything in a native program that runs a short script, or in
// an interpreter that names none of its functions.
bool selection_is_about_language(const struct language *language)
{
    uint64_t shown = 0, hidden = 0;
    profile_each (sample, &language->profile->samples) {
        const struct language_stack *stack = &language->stacks[sample->stack];
        if (stack->innermost)
            shown += sample_count_of(sample);
        else if (sample->state == SAMPLE_ON_CPU && (stack->has_program || !stack->has_runtime))
            hidden += sample_count_of(sample);
    }
    return shown * MOST_HIDDEN_FOR_EACH_SHOWN > hidden;
}

static void choose_frames(struct selection *selection, enum frame_choice choice)
{
    selection->language = memory_zeroed(1, sizeof *selection->language);
    language_init(selection->language, selection->profile);
    if (choice == FRAMES_CLEAREST)
        choice = selection_is_about_language(selection->language) ? FRAMES_LANGUAGE : FRAMES_ALL;
    selection->frames = choice ? choice : FRAMES_ALL;
    if (selection->frames == FRAMES_ALL)
        return;
    selection->language_stacks = memory_zeroed(1, sizeof *selection->language_stacks);
    language_stacks_init(selection->language_stacks, selection->language, choice == FRAMES_OWN);
    selection->profile = &selection->language_stacks->profile;
}

// The mixed selection borrows everything but its traces.
static void leave_frames_out(struct selection *selection)
{
    struct selection *mixed = memory_copy(selection, sizeof *selection);
    mixed->frames = FRAMES_ALL;
    mixed->profile = selection->language->profile;
    selection->mixed = mixed;
    memset(&selection->traces, 0, sizeof selection->traces);
    vec_each (trace, &mixed->traces) {
        struct profile_sample sample = {
            .thread = trace->thread, .stack = trace->stack, .state = trace->state};
        vec_push(&selection->traces, *trace);
        vec_last(&selection->traces)->stack =
            language_stacks_find(selection->language_stacks, &sample);
    }
}

bool selection_init(struct selection *selection, const struct profile *profile,
                    const struct filter *filter, struct error *error)
{
    uint64_t start = profile_fact(profile, FACT_START)->number;
    *selection = (struct selection){
        .profile = profile,
        .folds_inlines = filter->folds_inlines,
        .from = filter->from ? start + filter->from : 0,
        .to = filter->to ? start + filter->to : UINT64_MAX,
        .cpu = filter->cpu,
    };
    if (filter->cpu == CPU_OFF && !profile_fact(profile, FACT_WALL)->number)
        return error_set(error, "the profile has no time off the CPU. Record with --wall.");
    if (!choose_event(selection, filter->event, error))
        return false;
    selection->has_classes = profile_event_is_runtimes(profile, selection->event);
    bool hides_classes = selection->has_classes && filter->is_about_functions && !filter->frames;
    choose_frames(selection, hides_classes ? FRAMES_LANGUAGE : filter->frames);
    profile = selection->profile;
    AUTO_FREE bool *functions = NULL;
    struct filter_field function = {"function", "--functions", profile->functions.count,
                                    .matches = function_matches};
    struct filter_field thread = {"thread", "--group-by thread", profile->threads.count,
                                  .name_of = thread_name};
    struct filter_field process = {"process", "--group-by process", profile->processes.count,
                                   .name_of = process_name};
    struct filter_field tier = {"tier", "--group-by tier", profile->codes.count,
                                .name_of = tier_name};
    struct filter_field activity = {"activity", "--group-by activity", ACTIVITY_COUNT + 1,
                                    .name_of = activity_name};
    if (!match(profile, function, &filter->functions, &functions, error) ||
        (!match(profile, tier, &filter->tiers, &selection->codes, error) && !filter->is_live) ||
        !match(profile, activity, &filter->activities, &selection->allowed_activities, error) ||
        !match(profile, thread, &filter->threads, &selection->threads, error) ||
        !match(profile, process, &filter->processes, &selection->processes, error))
        return false;
    selection->stacks = functions ? mark_stacks(profile, functions) : NULL;
    selection->is_filtered = functions || selection->threads || selection->processes ||
                             selection->codes || selection->allowed_activities || filter->from ||
                             filter->to || filter->cpu;
    add_samples(selection);
    index_profile(selection);
    if (selection->language_stacks)
        leave_frames_out(selection);
    return true;
}

void selection_deinit(struct selection *selection)
{
    vec_deinit(&selection->traces);
    if (selection->mixed)
        vec_deinit(&selection->mixed->traces);
    if (selection->language_stacks)
        language_stacks_deinit(selection->language_stacks);
    if (selection->language)
        language_deinit(selection->language);
    free(selection->mixed);
    free(selection->language_stacks);
    free(selection->language);
    free(selection->codes);
    free(selection->allowed_activities);
    free(selection->stacks);
    free(selection->threads);
    free(selection->processes);
    free(selection->function_kinds);
    free(selection->first_with_line);
    free(selection->first_with_tier);
}

void filter_deinit(struct filter *filter)
{
    vec_deinit(&filter->functions);
    vec_deinit(&filter->threads);
    vec_deinit(&filter->tiers);
    vec_deinit(&filter->activities);
    vec_deinit(&filter->processes);
}
