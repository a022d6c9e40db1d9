#include "views/health.h"

#include "base/text.h"
#include "views/labels.h"

#include <inttypes.h>

enum { END_COUNT = 256, FEWEST_FOR_WARNING = 5 };

// Samples with one kind of shortfall, and which functions or modules are behind them.
struct shortfall {
    uint64_t samples;
    struct map by_culprit;
};

struct examination {
    struct health *health;
    const struct selection *selection;
    struct shortfall unnamed_jit, unnamed_native, unnamed_kernel;
    struct shortfall by_end[END_COUNT];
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

static uint32_t main_culprit(const struct shortfall *shortfall)
{
    struct map_slot worst = {0};
    map_each (slot, &shortfall->by_culprit) {
        if (slot->value > worst.value || (slot->value == worst.value && slot->key < worst.key))
            worst = *slot;
    }
    return (uint32_t)worst.key;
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

static void examine(struct examination *examination, const struct trace *trace)
{
    const struct profile *profile = examination->selection->profile;
    uint64_t samples = trace->amount.samples;
    enum stack_status status = stack_status_of(trace->end);
    examination->health->stacks[status] += samples;
    if (status != STACK_COMPLETE)
        blame(&examination->by_end[trace->end], last_good_function(profile, trace->stack), samples);

    const struct profile_code *leaf = profile_code_of(profile, trace->stack);
    uint32_t module = profile->functions.items[leaf->function].module;
    struct span path = profile_text(profile, profile->modules.items[module].path);
    if (span_is(path, MODULE_KERNEL) && trace->state == SAMPLE_ON_CPU)
        examination->health->in_kernel += samples;
    if (leaf->kind != CODE_UNKNOWN)
        examination->health->named += samples;
    else if (span_is(path, MODULE_KERNEL))
        blame(&examination->unnamed_kernel, module, samples);
    else if (span_is(path, MODULE_ANONYMOUS))
        blame(&examination->unnamed_jit, module, samples);
    else if (module)
        blame(&examination->unnamed_native, module, samples);
}

// Takes over `text`.
static void add_finding(struct health *health, char *text, bool is_minor)
{
    vec_push(&health->findings, (struct finding){text, is_minor});
}

// Takes over `explanation`, which follows the share of samples.
static void report(struct examination *examination, struct shortfall *shortfall, char *explanation)
{
    uint64_t count = shortfall->samples, total = examination->selection->total.samples;
    if (count)
        add_finding(examination->health,
                    memory_format("%s of samples %s", text_percent(count, total).text, explanation),
                    health_is_minor(count, total));
    free(explanation);
    map_deinit(&shortfall->by_culprit);
}

static bool is_imported(const struct profile *profile)
{
    return profile_fact(profile, FACT_IMPORTED)->number;
}

static void report_names(struct examination *examination)
{
    const struct profile *profile = examination->selection->profile;
    report(examination, &examination->unnamed_jit,
           memory_format("are in generated code that nothing announced. Have the runtime write a "
                         "perf map or a jitdump."));
    uint32_t module = main_culprit(&examination->unnamed_native);
    report(examination, &examination->unnamed_native,
           memory_format("are in native code without symbols, mostly %s. Install its debug "
                         "symbols, or point %s at them, and %s again.",
                         profile_text(profile, profile->modules.items[module].path).data,
                         is_imported(profile) ? "--symfs or --debug-dir" : "--debug-dir",
                         is_imported(profile) ? "import" : "record"));
    report(examination, &examination->unnamed_kernel,
           memory_format("are in kernel code without symbols. %s",
                         is_imported(profile)
                             ? "Import it as root on the kernel that ran, or with --kallsyms."
                             : "Record as root, or lower kernel.kptr_restrict."));
}

static const char *cure_for_copies(const struct profile *profile)
{
    if (span_is(profile_text(profile, profile_fact(profile, FACT_UNWIND)->text), "bpf"))
        return "Stacks are copied only while their code is new, so that share falls in a longer "
               "recording.";
    return "Record as root with --unwind bpf, or with --unwind fp: neither copies the stack.";
}

static char *explain_end(const struct profile *profile, unsigned end, const char *culprit)
{
    uint64_t copy_size = profile_fact(profile, FACT_STACK_COPY)->number;
    if (is_imported(profile) && end == WALK_COPY_LIMIT)
        return memory_format("have stacks truncated because they are larger than the %" PRIu64
                             " bytes copied. "
                             "Give perf `--call-graph dwarf,65528`, or use `jitscope record`.",
                             copy_size);
    if (is_imported(profile) &&
        (end == WALK_NO_FRAME_POINTER || end == WALK_CHAIN_MISSING || end == WALK_FOREIGN_ABI))
        return memory_format(
            "have broken stacks, mostly at %s, where perf's call chain skips a caller or "
            "stops. `jitscope record` needs no frame pointers.",
            culprit);
    switch (end) {
    case WALK_FRAME_LIMIT:
        return memory_format("have stacks truncated at the kernel's frame limit. Record with "
                             "--unwind bpf or dwarf.");
    case WALK_COPY_LIMIT:
        return memory_format(
            "have stacks truncated because they are larger than the %" PRIu64 " bytes copied. %s%s",
            copy_size, copy_size > 60000 ? "" : "Raise --stack-size. ", cure_for_copies(profile));
    case WALK_SHORT_COPY:
        return memory_format(
            "have stacks truncated because the kernel stops copying at a page that was never "
            "touched, as in a large local array. %s",
            cure_for_copies(profile));
    case WALK_PARKED_FRAMES:
        return memory_format(
            "have stacks truncated because a virtual thread keeps its outer frames "
            "in the heap after it has been parked. No option shows those.");
    case WALK_DEPTH_LIMIT:
        return memory_format("have stacks truncated at the BPF walker's limit of some thousands of "
                             "frames. No option shows more.");
    case WALK_ROWS_MISSING:
        return memory_format("have large stacks truncated at code that was new to the BPF walker, "
                             "mostly %s. Their share falls in a longer recording.",
                             culprit);
    case WALK_OTHER_STACK:
        return memory_format("have stacks truncated where %s left its runtime's own stack to call "
                             "C. Only --unwind bpf and fp can follow that.",
                             culprit);
    case WALK_NOT_RECORDED:
        return memory_format("have no callers, because perf recorded none. Give `perf record` the "
                             "option -g or --call-graph dwarf.");
    case WALK_WAIT_UNSEEN:
        return memory_format(
            "are time off the CPU with a truncated stack or none. Without "
            "privileges, only a thread that stays blocked for some milliseconds shows "
            "where. Record as root to see every wait.");
    case WALK_STALE_ROWS:
        return memory_format("have stacks broken because code was replaced just before they were "
                             "walked, mostly by %s. Record with --unwind dwarf.",
                             culprit);
    case WALK_NO_RULE:
        return memory_format("have stacks broken in code with neither unwind data nor a frame "
                             "pointer, mostly %s. Give it one of the two.",
                             culprit);
    case WALK_BAD_RULE:
        return memory_format("have stacks broken where the unwind data led to no caller, mostly in "
                             "%s. Correct that data, or try --unwind fp.",
                             culprit);
    case WALK_UNREADABLE_STACK:
        return memory_format(
            "have stacks broken because the kernel could not copy them, as happens "
            "while a stack grows or a process starts or exits. --unwind fp needs "
            "no copy.");
    case WALK_NO_FRAME_POINTER:
        return memory_format("have stacks broken by code without frame pointers, mostly %s. Record "
                             "with --unwind dwarf, or build with -fno-omit-frame-pointer "
                             "-mno-omit-leaf-frame-pointer.",
                             culprit);
    case WALK_CHAIN_MISSING:
        return memory_format("have stacks broken because the kernel never sent their user part. "
                             "Record with --no-deferred-chains.");
    case WALK_FOREIGN_ABI:
        return memory_format("have broken stacks because they are from 32-bit code. Record with "
                             "--unwind fp.");
    default:
        return memory_format(
            "have incomplete stacks, for a reason that a newer jitscope can show.");
    }
}

static void report_stacks(struct examination *examination)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    for (unsigned end = 0; end < END_COUNT; end++) {
        struct shortfall *shortfall = &examination->by_end[end];
        if (!shortfall->samples)
            continue;
        label_describe(examination->selection,
                       (struct label){LABEL_FUNCTION, main_culprit(shortfall), false}, &text);
        buffer_format(&text.name, " (%s)", buffer_text(&text.place));
        report(examination, shortfall,
               explain_end(examination->selection->profile, end, buffer_text(&text.name)));
    }
}

void health_init(struct health *health, const struct selection *selection)
{
    selection = selection_with_all_frames(selection);
    const struct profile *profile = selection->profile;
    *health = (struct health){.lost = profile_fact(profile, FACT_LOST)->number};
    profile_each (fact, &profile->facts) {
        if (span_starts_with(profile_text(profile, fact->key), FACT_WARNING_PREFIX) &&
            profile_fact_holds(profile, fact))
            add_finding(health, memory_format("%s", profile_text(profile, fact->text).data), false);
    }
    if (health->lost)
        add_finding(health,
                    memory_format("%s sample%s lost, because the recorder could not keep up. Lower "
                                  "-F or --stack-size, or record with --unwind fp.",
                                  text_count(health->lost).text,
                                  health->lost == 1 ? " was" : "s were"),
                    false);
    uint64_t skipped = profile_fact(profile, FACT_SKIPPED)->number;
    if (skipped)
        add_finding(health,
                    memory_format("The kernel skipped %s sample%s, although there was room for "
                                  "more. A lower -F makes that rarer.",
                                  text_count(skipped).text, text_plural(skipped)),
                    health_is_minor(skipped, profile->samples.count));
    if (profile->samples.count == 1)
        add_finding(
            health,
            memory_format("There are no samples: the program used almost no CPU time. Record "
                          "for longer, or raise -F."),
            false);

    struct examination examination = {.health = health, .selection = selection};
    vec_each (trace, &selection->traces)
        examine(&examination, trace);
    health->unannounced = examination.unnamed_jit.samples;
    report_names(&examination);
    report_stacks(&examination);
}

void health_deinit(struct health *health)
{
    vec_each (finding, &health->findings)
        free(finding->text);
    vec_deinit(&health->findings);
}
