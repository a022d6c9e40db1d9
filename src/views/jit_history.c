#include "views/jit_history.h"

#include "base/clock.h"
#include "base/sort.h"
#include "views/function_patterns.h"

#define LONGEST_LEAD (20 * MILLISECOND) // of the sample that a pause is put down to

// When something was on a stack. All zeros is never.
struct sighting {
    uint64_t first, last;
    uint32_t process;
};

static void add_sighting(struct sighting *sum, struct sighting part)
{
    if (!part.last)
        return;
    sum->process = sum->last ? sum->process : part.process;
    sum->first = sum->last ? MIN(sum->first, part.first) : part.first;
    sum->last = MAX(sum->last, part.last);
}

static void add_language_sample(struct jit_history *history, const struct profile_sample *sample,
                                struct compilation *by_code)
{
    const struct language *language = history->selection->language;
    const struct profile *profile = language->profile;
    uint32_t innermost = language->stacks[sample->stack].innermost;
    if (!innermost)
        return;
    const struct profile_frame *frame =
        &profile->frames.items[profile->stacks.items[innermost].frame];
    const struct profile_location *location = &profile->locations.items[frame->location];
    amount_add(&by_code[frame->code].self,
               (struct amount){sample_count_of(sample), sample->weight});
    vec_push(
        &history->samples,
        (struct language_sample){
            sample->time, sample->weight, sample->thread, frame->code,
            location->caller ? location->function : profile->codes.items[frame->code].function,
            (uint8_t)language_activity(language, sample->stack, sample->thread, sample->state)});
}

static void follow_samples(struct jit_history *history, struct compilation *by_code,
                           struct sighting *codes)
{
    const struct profile *profile = history->selection->profile;
    AUTO_FREE struct sighting *stacks = memory_zeroed(profile->stacks.count, sizeof *stacks);
    struct profile_sample part;
    profile_each (sample, &profile->samples) {
        if (!selection_take(history->selection, sample, &part))
            continue;
        add_sighting(&stacks[part.stack],
                     (struct sighting){part.time, MAX(part.time, 1),
                                       profile->threads.items[part.thread].process});
        add_language_sample(history, &part, by_code);
    }
    vec_sort_by(&history->samples, time);
    for (size_t row = profile->stacks.count; --row > 0;) {
        const struct profile_stack *stack = &profile->stacks.items[row];
        add_sighting(&stacks[stack->caller], stacks[row]);
        add_sighting(&codes[profile->frames.items[stack->frame].code], stacks[row]);
    }
}

static bool is_listed(const struct selection *selection, uint32_t code)
{
    return code_is_generated(selection->profile->codes.items[code].kind) &&
           language_has_code(selection->language, code) &&
           (!selection->codes || selection->codes[code]);
}

static void set_times(struct compilation *compilation, const struct profile_code *code,
                      struct sighting sampled, struct sighting left)
{
    struct sighting both = sampled;
    add_sighting(&both, left);
    compilation->process = both.process;
    compilation->from = both.first;
    compilation->until = both.last;
    compilation->from_basis = both.first == left.first ? BY_DEOPTIMIZATION : BY_SAMPLE;
    compilation->until_basis = both.last == left.last ? BY_DEOPTIMIZATION : BY_SAMPLE;
    if (code->kind == CODE_JIT && code->time && code->time <= both.first) {
        compilation->from = code->time;
        compilation->from_basis = BY_ANNOUNCEMENT;
    }
}

static void list_compilations(struct jit_history *history)
{
    const struct selection *selection = history->selection;
    const struct profile *profile = selection->profile;
    size_t count = profile->codes.count;
    AUTO_FREE struct compilation *by_code = memory_zeroed(count, sizeof *by_code);
    AUTO_FREE struct sighting *sampled = memory_zeroed(count, sizeof *sampled);
    AUTO_FREE struct sighting *left = memory_zeroed(count, sizeof *left);
    follow_samples(history, by_code, sampled);
    profile_each (row, &profile->deoptimizations) {
        if (!selection_has_deoptimization(selection, row))
            continue;
        vec_push(&history->deoptimizations, *row);
        add_sighting(
            &left[row->code],
            (struct sighting){row->time, row->time, profile->threads.items[row->thread].process});
    }
    vec_sort_by(&history->deoptimizations, time);
    for (uint32_t row = 1; row < count; row++) {
        const struct profile_code *code = &profile->codes.items[row];
        if (!(sampled[row].last || left[row].last) || !is_listed(selection, row))
            continue;
        by_code[row].code = row;
        by_code[row].function = code->function;
        by_code[row].category = category_of(profile, code);
        set_times(&by_code[row], code, sampled[row], left[row]);
        vec_push(&history->compilations, by_code[row]);
    }
}

static bool mark_matches(const struct jit_history *history, const char *pattern, bool exactly,
                         bool *is_chosen)
{
    bool has_any = false;
    vec_each (each, &history->compilations) {
        if (function_matches(history->selection->profile, each->function, pattern, exactly))
            has_any = is_chosen[each->function] = true;
    }
    return has_any;
}

static bool keep_matches(struct jit_history *history, const char *pattern)
{
    const struct profile *profile = history->selection->profile;
    AUTO_FREE bool *is_chosen = memory_zeroed(profile->functions.count, sizeof *is_chosen);
    if (!mark_matches(history, pattern, true, is_chosen) &&
        !mark_matches(history, pattern, false, is_chosen))
        return false;
    size_t kept = 0;
    vec_each (each, &history->compilations) {
        if (is_chosen[each->function])
            history->compilations.items[kept++] = *each;
    }
    history->compilations.count = kept;
    kept = 0;
    vec_each (row, &history->deoptimizations) {
        if (is_chosen[profile->codes.items[row->code].function])
            history->deoptimizations.items[kept++] = *row;
    }
    history->deoptimizations.count = kept;
    return true;
}

static int by_function_and_time(const void *left, const void *right)
{
    const struct compilation *a = left, *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->code, b->code);
}

static int hottest_first(const void *left, const void *right)
{
    const struct function_history *a = left, *b = right;
    return a->self.weight != b->self.weight ? COMPARE(b->self.weight, a->self.weight)
                                            : COMPARE(a->function, b->function);
}

static void list_functions(struct jit_history *history)
{
    vec_sort(&history->compilations, by_function_and_time);
    vec_each (each, &history->compilations) {
        if (!history->functions.count || vec_last(&history->functions)->function != each->function)
            vec_push(&history->functions,
                     (struct function_history){each->function, .compilations = each});
        vec_last(&history->functions)->count++;
        amount_add(&vec_last(&history->functions)->self, each->self);
    }
    vec_sort(&history->functions, hottest_first);
}

// Where the program's own thread collects, that thread's sample says what set it off.
static uint32_t find_paused_function(const struct jit_history *history,
                                     const struct profile_pause *pause)
{
    enum { MOST_SEARCHED = 1000 };
    const struct profile_thread *threads = history->selection->profile->threads.items;
    uint32_t function = 0;
    size_t end = vec_count_up_to(&history->samples, time, pause->start + pause->duration);
    for (size_t i = end; i-- > end - MIN(end, MOST_SEARCHED);) {
        const struct language_sample *sample = &history->samples.items[i];
        if (sample->time + LONGEST_LEAD < pause->start)
            break;
        if (sample->thread == pause->thread)
            return sample->function;
        if (!function && threads[sample->thread].process == threads[pause->thread].process)
            function = sample->function;
    }
    return function;
}

static int by_start(const void *left, const void *right)
{
    const struct pause *a = left, *b = right;
    return COMPARE(a->row.start, b->row.start);
}

bool jit_history_init(struct jit_history *history, const struct selection *selection,
                      const char *pattern, struct error *error)
{
    selection = selection_with_all_frames(selection);
    *history = (struct jit_history){selection, .is_of_one_name = pattern};
    list_compilations(history);
    if (pattern && !keep_matches(history, pattern))
        return error_set(error,
                         "no function that matches '%s' has code of its own in the profile. If it "
                         "was inlined, `jitscope annotate` shows where.",
                         pattern);
    list_functions(history);
    profile_each (pause, &selection->profile->pauses) {
        if (selection_has_pause(selection, pause))
            vec_push(&history->pauses,
                     (struct pause){*pause, find_paused_function(history, pause)});
    }
    vec_sort(&history->pauses, by_start);
    return true;
}

void jit_history_deinit(struct jit_history *history)
{
    vec_deinit(&history->compilations);
    vec_deinit(&history->functions);
    vec_deinit(&history->samples);
    vec_deinit(&history->deoptimizations);
    vec_deinit(&history->pauses);
}
