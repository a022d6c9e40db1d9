#include "views/jit_findings.h"

#include "views/labels.h"

enum {
    HOT_SHARE = 1000, // one of this many of the selection's samples
    FEWEST_SAMPLES = 5,
    FEWEST_REPEATS = 3,
    FEWEST_FOR_WARM_UP = 200,
    WINDOWS = 25,
    SHORTEST_WINDOW = 50, // samples
    WARM_PERCENT = 90,    // of the share that optimised code has in the end
};

// What one function did below the top tier.
struct low_time {
    uint64_t optimised_at; // or 0
    struct amount all, after;
};

struct finder {
    jit_findings *findings;
    const struct jit_history *history;
    const struct selection *selection;
    const struct profile *profile;
    struct low_time *functions;
    enum category *categories; // by code
    uint64_t *running;         // likewise: the weight in which it ran the program
    deoptimization_groups groups;
};

static bool is_low(enum category category)
{
    return category >= CATEGORY_INTERPRETED && category < CATEGORY_OPTIMISED;
}

// A better tier would not make a collection or a system call any faster.
static bool is_running(const struct language_sample *sample)
{
    return sample->activity == ACTIVITY_PROGRAM || sample->activity == ACTIVITY_RUNTIME;
}

static struct short_text moment(const struct finder *finder, uint64_t time)
{
    return text_duration(profile_time_since_start(finder->profile, time));
}

static void add(struct finder *finder, struct jit_finding finding, struct buffer *text)
{
    vec_reserve(finder->findings, finder->findings->count + 1);
    finding.text = memory_copy(text->items, text->count);
    vec_push(finder->findings, finding);
}

static void measure_low_tiers(struct finder *finder)
{
    vec_each (each, &finder->history->compilations) {
        struct low_time *function = &finder->functions[each->function];
        if (each->category == CATEGORY_OPTIMISED && !function->optimised_at)
            function->optimised_at = each->from;
    }
    vec_each (sample, &finder->history->samples) {
        if (!is_running(sample) || !is_low(finder->categories[sample->code]))
            continue;
        struct low_time *function =
            &finder->functions[finder->profile->codes.items[sample->code].function];
        finder->running[sample->code] += sample->weight;
        amount_add(&function->all, (struct amount){1, sample->weight});
        if (function->optimised_at && sample->time > function->optimised_at)
            amount_add(&function->after, (struct amount){1, sample->weight});
    }
}

static void append_function(const struct finder *finder, uint32_t function, struct buffer *text)
{
    CLEANUP(label_text_deinit) struct label_text label = {0};
    label_describe(finder->selection, (struct label){LABEL_FUNCTION, function, false}, &label);
    buffer_format(text, "%s", buffer_text(&label.name));
    if (label.place.count && finder->profile->functions.items[function].line)
        buffer_format(text, " (%s)", buffer_text(&label.place));
}

static const char *tier_of(const struct finder *finder, uint32_t code)
{
    return tier_name_of(finder->profile, &finder->profile->codes.items[code]).data;
}

// The tier that has compiled it most often in one process. Gives one of those codes.
static size_t count_repeats(const struct finder *finder, const struct function_history *function,
                            uint32_t *code)
{
    CLEANUP(map_deinit) struct map counts = {0};
    size_t most = 0;
    for (const struct compilation *each = function->compilations;
         each < function->compilations + function->count; each++) {
        const struct profile_code *row = &finder->profile->codes.items[each->code];
        uint64_t key = map_pair_key(each->process, row->tier), count = map_get(&counts, key) + 1;
        if (row->kind != CODE_JIT)
            continue;
        map_set(&counts, key, count);
        // Each fall from the top tier may take a quick compilation or two, which is no news.
        if (each->category == CATEGORY_BASELINE && count < 2 * (uint64_t)FEWEST_REPEATS)
            continue;
        *code = count > most ? each->code : *code;
        most = MAX(most, count);
    }
    return most;
}

static const char *find_main_low_tier(const struct finder *finder,
                                      const struct function_history *function)
{
    uint32_t code = function->compilations->code;
    for (size_t i = 1; i < function->count; i++) {
        uint32_t other = function->compilations[i].code;
        code = finder->running[other] > finder->running[code] ? other : code;
    }
    return tier_of(finder, code);
}

static uint64_t count_deoptimizations(const struct finder *finder, uint32_t function,
                                      const struct deoptimization_group **commonest)
{
    uint64_t count = 0;
    vec_each (group, &finder->groups) {
        if (group->function != function)
            continue;
        *commonest = count ? *commonest : group;
        count += group->count;
    }
    return count;
}

static bool find_recompiling(struct finder *finder, const struct function_history *function)
{
    uint32_t code = 0;
    size_t repeats = count_repeats(finder, function, &code);
    const struct deoptimization_group *commonest = NULL;
    uint64_t left = count_deoptimizations(finder, function->function, &commonest);
    if (repeats < FEWEST_REPEATS && left < FEWEST_REPEATS)
        return false;
    AUTO_BUFFER text = {0};
    append_function(finder, function->function, &text);
    if (repeats > 1)
        buffer_format(&text, " was compiled %s times by %s%s", text_count(repeats).text,
                      tier_of(finder, code), left ? ", and" : "");
    if (commonest) {
        buffer_format(&text, " was deoptimised %s time%s, %sfor ", text_count(left).text,
                      text_plural(left), commonest->count < left ? "most often " : "");
        deoptimization_describe(finder->selection, commonest, &text);
    }
    const struct low_time *low = &finder->functions[function->function];
    uint64_t cost = low->optimised_at ? low->after.weight : low->all.weight;
    buffer_format(&text, ".");
    if (cost)
        buffer_format(&text, " It spent %s below the top tier%s.",
                      selection_format_weight(finder->selection, cost).text,
                      low->optimised_at ? " after it was first optimised" : "");
    add(finder, (struct jit_finding){FINDING_RECOMPILED, function->function, .cost = cost}, &text);
    return true;
}

static void find_low_tier(struct finder *finder, const struct function_history *function,
                          bool is_recompiled)
{
    struct low_time low = finder->functions[function->function];
    // The rest has been told already.
    if (is_recompiled)
        low.all = low.optimised_at ? (struct amount){low.all.samples - low.after.samples,
                                                     low.all.weight - low.after.weight}
                                   : (struct amount){0};
    if (low.all.samples < FEWEST_SAMPLES ||
        low.all.weight < finder->selection->total.weight / HOT_SHARE)
        return;
    AUTO_BUFFER text = {0};
    append_function(finder, function->function, &text);
    buffer_format(&text, " spent %s below the top tier, most of all in %s",
                  selection_format_weight(finder->selection, low.all.weight).text,
                  find_main_low_tier(finder, function));
    if (low.optimised_at)
        buffer_format(&text, ". Its optimised code was first seen at %s.",
                      moment(finder, low.optimised_at).text);
    else
        buffer_format(&text, ", and was never seen optimised.");
    add(finder, (struct jit_finding){FINDING_LOW_TIER, function->function, .cost = low.all.weight},
        &text);
}

static uint32_t find_busiest_process(const struct finder *finder, bool *has_others)
{
    const struct profile *profile = finder->profile;
    AUTO_FREE uint64_t *counts = memory_zeroed(profile->processes.count, sizeof *counts);
    uint32_t busiest = 0;
    vec_each (sample, &finder->history->samples) {
        uint32_t process = profile->threads.items[sample->thread].process;
        busiest = ++counts[process] > counts[busiest] ? process : busiest;
    }
    *has_others = counts[busiest] < finder->history->samples.count;
    return busiest;
}

// A running count over one process's samples.
struct progress {
    uint64_t time, optimised, low_weight;
};

typedef VEC(struct progress) progress_list;

static void follow_progress(const struct finder *finder, uint32_t process, progress_list *list)
{
    struct progress sum = {0};
    vec_push(list, sum);
    vec_each (sample, &finder->history->samples) {
        if (!is_running(sample) ||
            finder->profile->threads.items[sample->thread].process != process)
            continue;
        bool is_slow = is_low(finder->categories[sample->code]);
        sum = (struct progress){sample->time, sum.optimised + !is_slow,
                                sum.low_weight + (is_slow ? sample->weight : 0)};
        vec_push(list, sum);
    }
}

static void describe_warm_up(struct finder *finder, const progress_list *list, struct buffer *text)
{
    const struct progress *sums = list->items;
    size_t count = list->count - 1, tail = count / 4,
           window = MAX(count / WINDOWS, SHORTEST_WINDOW);
    uint64_t in_tail = sums[count].optimised - sums[count - tail].optimised;
    struct jit_finding finding = {FINDING_WARM_UP, .cost = sums[count].low_weight};
    if (2 * in_tail < tail) {
        buffer_format(text,
                      " had not warmed up by the end: in the last quarter of its time, %s was in "
                      "optimised code.",
                      text_percent(in_tail, tail).text);
        add(finder, finding, text);
        return;
    }
    size_t start = 0;
    while (start + window < count &&
           (sums[start + window].optimised - sums[start].optimised) * tail * 100 <
               in_tail * window * WARM_PERCENT)
        start++;
    finding.cost = sums[start].low_weight;
    finding.time = sums[start + 1].time;
    if (start)
        buffer_format(text, " had warmed up by %s, after %s in lower tiers.",
                      moment(finder, finding.time).text,
                      selection_format_weight(finder->selection, finding.cost).text);
    else
        buffer_format(text, " was warm from its first samples.");
    buffer_format(text, " From then on, %s of its time was in optimised code.",
                  text_percent(sums[count].optimised - sums[start].optimised, count - start).text);
    add(finder, finding, text);
}

static void find_warm_up(struct finder *finder)
{
    bool has_others;
    uint32_t process = find_busiest_process(finder, &has_others);
    progress_list list = {0};
    follow_progress(finder, process, &list);
    AUTO_BUFFER text = {0};
    if (has_others)
        buffer_format(&text, "The busiest process, %u,",
                      finder->profile->processes.items[process].pid);
    else
        buffer_format(&text, "The program");
    if (list.count > FEWEST_FOR_WARM_UP)
        describe_warm_up(finder, &list, &text);
    vec_deinit(&list);
}

static void find_pauses(struct finder *finder)
{
    const struct pause *longest = finder->history->pauses.items;
    size_t count = finder->history->pauses.count;
    uint64_t total = 0;
    vec_each (pause, &finder->history->pauses) {
        total += pause->row.duration;
        longest = pause->row.duration > longest->row.duration ? pause : longest;
    }
    if (!count)
        return;
    AUTO_BUFFER text = {0};
    buffer_format(&text,
                  "The program was paused %s time%s, for %s in all. The longest pause (%s) took "
                  "%s, at %s.",
                  text_count(count).text, text_plural(count), text_duration(total).text,
                  profile_text(finder->profile, longest->row.kind).data,
                  text_duration(longest->row.duration).text,
                  moment(finder, longest->row.start).text);
    add(finder,
        (struct jit_finding){FINDING_PAUSES,
                             .cost = selection_is_of_time(finder->selection) ? total : 0},
        &text);
}

// An interpreter without a JIT has no better tier to be compared with.
static bool has_jit(const struct finder *finder)
{
    for (uint32_t code = 1; code < finder->profile->codes.count; code++) {
        if (finder->profile->codes.items[code].kind == CODE_JIT &&
            language_has_code(finder->selection->language, code))
            return true;
    }
    return false;
}

static void find_lack_of_jit(struct finder *finder)
{
    struct jit_finding finding = {FINDING_LOW_TIER, .cost = 0};
    vec_each (function, &finder->history->functions)
        finding.cost += finder->functions[function->function].all.weight;
    AUTO_BUFFER text = {0};
    buffer_format(&text, "All of the program was interpreted: its runtime has no JIT, or that was "
                         "off, or had compiled nothing that was sampled.");
    if (finding.cost)
        add(finder, finding, &text);
}

static int dearest_first(const void *left, const void *right)
{
    const struct jit_finding *a = left, *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : strcmp(a->text, b->text);
}

void jit_findings_init(jit_findings *findings, const struct jit_history *history)
{
    const struct profile *profile = history->selection->profile;
    *findings = (jit_findings){0};
    struct finder finder = {findings, history, history->selection, .profile = profile};
    finder.functions = memory_zeroed(profile->functions.count, sizeof *finder.functions);
    finder.categories = memory_zeroed(profile->codes.count, sizeof *finder.categories);
    finder.running = memory_zeroed(profile->codes.count, sizeof *finder.running);
    for (size_t code = 1; code < profile->codes.count; code++)
        finder.categories[code] = category_of(profile, &profile->codes.items[code]);
    deoptimizations_group(profile, history->deoptimizations.items, history->deoptimizations.count,
                          &finder.groups);
    measure_low_tiers(&finder);
    if (has_jit(&finder)) {
        vec_each (function, &history->functions)
            find_low_tier(&finder, function, find_recompiling(&finder, function));
        if (!history->is_of_one_name)
            find_warm_up(&finder);
    } else {
        find_lack_of_jit(&finder);
    }
    if (!history->is_of_one_name)
        find_pauses(&finder);
    vec_sort(findings, dearest_first);
    vec_deinit(&finder.groups);
    free(finder.running);
    free(finder.categories);
    free(finder.functions);
}

void jit_findings_deinit(jit_findings *findings)
{
    vec_each (finding, findings)
        free(finding->text);
    vec_deinit(findings);
}
