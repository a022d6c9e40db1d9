#include "views/health.h"

#include "base/text.h"
#include "views/labels.h"
#include "views/stack_advice.h"

enum { END_COUNT = 256, FEWEST_FOR_WARNING = 5 };
// Every run starts in the interpreter, so it takes this share to blame what a JIT left out.
enum { LEAST_UNCOMPILED_PERCENT = 25 };

enum kind { LANGUAGE, UNNAMED, TRUNCATED, BROKEN, MISSING, KIND_COUNT };

// Samples with one kind of shortfall, and which functions or modules are behind them.
struct shortfall {
    uint64_t samples;
    struct map by_culprit;
};

struct examination {
    struct health *health;
    const struct selection *selection;
    const struct profile *profile;
    struct shortfall unnamed_jit, unnamed_native;
    uint64_t unnamed_kernel;
    struct shortfall by_end[END_COUNT];
    uint64_t minor[KIND_COUNT];
};

bool health_is_minor(uint64_t count, uint64_t total)
{
    return count * 100 < total || count < FEWEST_FOR_WARNING;
}

static void blame(struct shortfall *shortfall, uint32_t culprit, uint64_t samples)
{
    shortfall->samples += samples;
    map_set(&shortfall->by_culprit, culprit, map_get(&shortfall->by_culprit, culprit) + samples);
}

// Also lets go of the other culprits.
static uint32_t take_main_culprit(struct shortfall *shortfall)
{
    struct map_slot worst = {0};
    map_each (slot, &shortfall->by_culprit) {
        if (slot->value > worst.value || (slot->value == worst.value && slot->key < worst.key))
            worst = *slot;
    }
    map_deinit(&shortfall->by_culprit);
    return (uint32_t)worst.key;
}

static struct span module_path(const struct profile *profile, uint32_t module)
{
    return profile_text(profile, profile->modules.items[module].path);
}

static bool is_in_module(const struct profile *profile, uint32_t function, const char *path)
{
    return span_is(module_path(profile, profile->functions.items[function].module), path);
}

// The function whose caller could not be found: the one before a gap, or else the outermost.
static uint32_t last_good_function(const struct profile *profile, uint32_t stack)
{
    uint32_t function = 0;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct profile_code *code = profile_code_of(profile, stack);
        if (code->kind == CODE_UNKNOWN &&
            span_is(profile_text(profile, profile->functions.items[code->function].name),
                    FUNCTION_GAP))
            break;
        function = code->function;
    }
    return function;
}

// The nearest module that led to unannounced code, which usually holds its JIT. Or 0.
static uint32_t calling_module(const struct profile *profile, uint32_t stack)
{
    for (; stack; stack = profile->stacks.items[stack].caller) {
        uint32_t module =
            profile->functions.items[profile_code_of(profile, stack)->function].module;
        if (span_starts_with(module_path(profile, module), "/"))
            return module;
    }
    return 0;
}

static void examine(struct examination *examination, const struct trace *trace)
{
    const struct profile *profile = examination->profile;
    uint64_t samples = trace->amount.samples;
    enum stack_status status = stack_status_of(trace->end);
    examination->health->stacks[status] += samples;
    if (status != STACK_COMPLETE)
        blame(&examination->by_end[stack_advice_cause(profile, trace->end)],
              last_good_function(profile, trace->stack), samples);

    const struct profile_code *leaf = profile_code_of(profile, trace->stack);
    uint32_t module = profile->functions.items[leaf->function].module;
    bool is_in_kernel =
        leaf->kind == CODE_KERNEL || is_in_module(profile, leaf->function, MODULE_KERNEL);
    if (is_in_kernel && trace->state == SAMPLE_ON_CPU)
        examination->health->in_kernel += samples;
    if (leaf->kind != CODE_UNKNOWN)
        examination->health->named += samples;
    else if (is_in_kernel)
        examination->unnamed_kernel += samples;
    else if (is_in_module(profile, leaf->function, MODULE_ANONYMOUS))
        blame(&examination->unnamed_jit, calling_module(profile, trace->stack), samples);
    else if (module)
        blame(&examination->unnamed_native, module, samples);
}

// Takes over `text`.
static void warn(struct health *health, char *text)
{
    vec_push(&health->findings, (struct finding){text, false});
}

// Takes over `explanation`, which follows the share of samples.
static void report(struct examination *examination, enum kind kind, uint64_t count,
                   char *explanation)
{
    uint64_t total = examination->selection->total.samples;
    if (health_is_minor(count, total))
        examination->minor[kind] += count;
    else
        warn(examination->health,
             memory_format("%s of samples %s", text_percent(count, total).text, explanation));
    free(explanation);
}

static bool is_imported(const struct profile *profile)
{
    return profile_fact(profile, FACT_IMPORTED)->number;
}

// What the recorder found to keep the runtime from announcing its functions, or "".
static const char *stored_advice(const struct profile *profile, const struct runtime *runtime)
{
    AUTO_FREE char *key = memory_format(FACT_ADVICE_PREFIX "%s", runtime->name);
    return profile_text(profile, profile_fact(profile, key)->text).data;
}

static void report_reach(struct examination *examination, const struct reach *reach)
{
    const struct runtime *runtime = reach->runtime;
    if (!(runtime->traits & INTERPRETS_UNSEEN) ||
        profile_has_warning(examination->profile, runtime->name))
        return;
    const char *advice = stored_advice(examination->profile, runtime);
    uint64_t count = *advice && !reach->reached ? reach->samples : reach->unseen;
    if (!*advice && count * 100 < reach->samples * LEAST_UNCOMPILED_PERCENT)
        return;
    if (!*advice && runtime->advice.uncompiled)
        advice = runtime->advice.uncompiled;
    report(examination, LANGUAGE, count,
           memory_format("ran in %s but show none of the program's functions.%s%s", runtime->name,
                         *advice ? " " : "", advice));
}

static void report_reaches(struct examination *examination)
{
    struct health *health = examination->health;
    reach_measure(&health->reaches, examination->selection);
    while (health->reaches.count && health_is_minor(vec_last(&health->reaches)->samples,
                                                    examination->selection->total.samples))
        health->reaches.count--;
    vec_each (reach, &health->reaches) {
        bool is_first = reach == health->reaches.items;
        buffer_format(&health->headline, "%s%s of %s's%s", is_first ? "" : ", ",
                      text_percent(reach->reached, reach->samples).text, reach->runtime->name,
                      is_first ? " time reached language frames" : "");
        report_reach(examination, reach);
    }
}

static char *explain_unannounced(const struct examination *examination, uint32_t caller)
{
    const struct profile *profile = examination->profile;
    const struct runtime *runtime = reach_owner(examination->selection->language, caller);
    bool is_explained = runtime && (profile_has_warning(profile, runtime->name) ||
                                    *stored_advice(profile, runtime));
    if (runtime && runtime->advice.unnamed_code && !is_explained && !is_imported(profile))
        return memory_format("are in code that %s generated, and have no name. %s", runtime->name,
                             runtime->advice.unnamed_code);
    return memory_format(
        "are in generated code that nothing announced%s%.*s.%s",
        caller ? ", mostly called by " : "",
        SPAN_ARGS(span_base_name(module_path(profile, caller))),
        is_explained ? "" : " If its JIT can write a perf map or a jitdump, switch that on.");
}

static char *explain_stripped(const struct examination *examination, uint32_t module)
{
    const struct profile *profile = examination->profile;
    const struct runtime *runtime = reach_owner(examination->selection->language, module);
    AUTO_BUFFER text = {0};
    buffer_format(&text, "are in native code without symbols, mostly %s. ",
                  module_path(profile, module).data);
    if (runtime && runtime->advice.no_symbols)
        return memory_format("%s%s", buffer_text(&text), runtime->advice.no_symbols);
    if (runtime)
        buffer_format(&text, "That is %s's own code, not the program's. ", runtime->name);
    return memory_format("%sTo name it, install its debug symbols, or point %s at them, and %s "
                         "again.",
                         buffer_text(&text),
                         is_imported(profile) ? "--symfs or --debug-dir" : "--debug-dir",
                         is_imported(profile) ? "import" : "record");
}

static void report_names(struct examination *examination)
{
    struct shortfall *jit = &examination->unnamed_jit, *native = &examination->unnamed_native;
    report(examination, UNNAMED, jit->samples,
           explain_unannounced(examination, take_main_culprit(jit)));
    report(examination, UNNAMED, native->samples,
           explain_stripped(examination, take_main_culprit(native)));
    report(examination, UNNAMED, examination->unnamed_kernel,
           memory_format("are in kernel code without symbols. %s",
                         is_imported(examination->profile)
                             ? "Import it as root on the kernel that ran, or with --kallsyms."
                             : "Record as root, or lower kernel.kptr_restrict."));
}

static bool is_runtimes(const struct examination *examination, uint32_t function)
{
    const struct profile *profile = examination->profile;
    bool is_generated = is_in_module(profile, function, MODULE_JIT) ||
                        is_in_module(profile, function, MODULE_ANONYMOUS);
    return is_generated ? examination->health->reaches.count > 0
                        : reach_owner(examination->selection->language,
                                      profile->functions.items[function].module) != NULL;
}

static void report_stacks(struct examination *examination)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    for (unsigned end = 0; end < END_COUNT; end++) {
        struct shortfall *shortfall = &examination->by_end[end];
        if (!shortfall->samples)
            continue;
        uint32_t function = take_main_culprit(shortfall);
        label_describe(examination->selection, (struct label){LABEL_FUNCTION, function, false},
                       &text);
        if (text.place.count)
            buffer_format(&text.name, " (%s)", buffer_text(&text.place));
        struct culprit culprit = {buffer_text(&text.name), is_runtimes(examination, function)};
        report(examination, stack_status_of(end) == STACK_BROKEN ? BROKEN : TRUNCATED,
               shortfall->samples, stack_advice(examination->profile, end, culprit));
    }
}

static const char *cure_for_loss(const struct profile *profile)
{
    if (is_imported(profile))
        return "Give perf a lower -F, or larger buffers with -m.";
    return span_is(profile_text(profile, profile_fact(profile, FACT_UNWIND)->text), "dwarf")
               ? "Lower -F or --stack-size, or record as root with `--unwind bpf`."
               : "Lower -F.";
}

// These count the whole file, since a sample that is missing passes no filter.
static void report_missing(struct examination *examination)
{
    const struct profile *profile = examination->profile;
    uint64_t all = profile_count_samples(profile, 0), lost = examination->health->lost;
    uint64_t skipped = profile_fact(profile, FACT_SKIPPED)->number;
    if (health_is_minor(lost, all))
        examination->minor[MISSING] += lost;
    else
        warn(examination->health,
             memory_format("%s samples were lost, because the recorder could not keep up. %s",
                           text_count(lost).text, cure_for_loss(profile)));
    if (health_is_minor(skipped, all))
        examination->minor[MISSING] += skipped;
    else
        warn(examination->health,
             memory_format("The kernel skipped %s samples, although there was room for more. A "
                           "lower -F makes that rarer.",
                           text_count(skipped).text));
    const struct selection *selection = examination->selection;
    if (selection->has_classes && !profile_count_samples(profile, selection->event))
        warn(
            examination->health,
            memory_format(
                "There are no samples of %s: no runtime that gives them was recorded, or it %s.",
                profile_text(profile, profile->events.items[selection->event].name).data,
                selection_is_of_time(selection) ? "hardly waited for a lock" : "hardly allocated"));
    else if (!all && profile_has_warning(profile, WARNING_CHILDREN))
        warn(examination->health,
             memory_format("There are no samples, so any work was done by the children."));
    else if (!all)
        warn(examination->health,
             memory_format("There are no samples: the program used almost no CPU time. Record for "
                           "longer, or raise -F."));
}

static void report_minor(struct examination *examination)
{
    static const char *const descriptions[KIND_COUNT] = {
        "without the program's functions", "unnamed", "truncated", "broken", "missing"};
    AUTO_BUFFER list = {0};
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        uint64_t count = examination->minor[kind];
        if (count && list.count)
            buffer_format(&list, ", %s %s", text_count(count).text, descriptions[kind]);
        else if (count)
            buffer_format(&list, "%s sample%s %s", text_count(count).text, text_plural(count),
                          descriptions[kind]);
    }
    if (list.count)
        vec_push(
            &examination->health->findings,
            (struct finding){memory_format("Too few to matter: %s.", buffer_text(&list)), true});
}

void health_init(struct health *health, const struct selection *selection)
{
    selection = selection_with_all_frames(selection);
    const struct profile *profile = selection->profile;
    *health = (struct health){.lost = profile_fact(profile, FACT_LOST)->number};
    struct examination examination = {.health = health, .selection = selection, .profile = profile};
    vec_each (trace, &selection->traces)
        examine(&examination, trace);
    health->unannounced = examination.unnamed_jit.samples;

    report_reaches(&examination);
    profile_each (fact, &profile->facts) {
        if (span_starts_with(profile_text(profile, fact->key), FACT_WARNING_PREFIX) &&
            profile_fact_holds(profile, fact))
            warn(health, memory_format("%s", profile_text(profile, fact->text).data));
    }
    report_missing(&examination);
    report_names(&examination);
    report_stacks(&examination);
    report_minor(&examination);
}

void health_deinit(struct health *health)
{
    vec_each (finding, &health->findings)
        free(finding->text);
    vec_deinit(&health->findings);
    vec_deinit(&health->reaches);
    buffer_deinit(&health->headline);
}
