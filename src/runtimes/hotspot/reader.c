#include "runtimes/hotspot/reader.h"

#include "base/text.h"
#include "runtimes/common/runtime.h"
#include "runtimes/hotspot/agent_loader.h"
#include "runtimes/hotspot/agent_samples.h"
#include "runtimes/hotspot/blobs.h"
#include "runtimes/hotspot/exact_lines.h"
#include "runtimes/hotspot/frame_rules.h"
#include "runtimes/hotspot/interpreted_methods.h"
#include "runtimes/hotspot/probe_hits.h"
#include "runtimes/hotspot/threads.h"

enum {
    // With fewer, the JVM may only have been too early in its start to have tables.
    FEWEST_SITES_TO_WARN = 1000,
    KERNELS_NAME_SIZE = 15,
    KEPT_NAME_START = 5,
    FEWEST_COARSE_TO_WARN = 5
};

struct attached_jvm {
    struct jvm jvm;
    struct blobs blobs;
    struct interpreted_methods methods;
    struct java_threads threads;
    struct exact_lines exact_lines;
    struct agent_loader agent;
    struct agent_samples samples;
    struct collectors collectors;
};

static void *load(const struct module *module)
{
    struct jvm_layout *layout = memory_zeroed(1, sizeof *layout);
    jvm_layout_init(layout, module);
    return layout;
}

static void *attach(const void *layout, struct vm_access access)
{
    struct attached_jvm *attached = memory_zeroed(1, sizeof *attached);
    jvm_init(&attached->jvm, layout, access.memory, access.bias);
    return attached;
}

static void detach(void *vm)
{
    struct attached_jvm *attached = vm;
    agent_loader_deinit(&attached->agent);
    agent_samples_deinit(&attached->samples);
    map_deinit(&attached->collectors.kinds);
    interpreted_methods_deinit(&attached->methods);
    java_threads_deinit(&attached->threads);
    blobs_deinit(&attached->blobs);
    jvm_deinit(&attached->jvm);
    free(attached);
}

static bool find_code(void *vm, uint64_t address, bool is_in_module, struct vm_code *code)
{
    struct attached_jvm *attached = vm;
    return !is_in_module && blobs_find(&attached->blobs, &attached->jvm, address, code);
}

static bool describe_code(void *vm, struct jit_description *description)
{
    struct attached_jvm *attached = vm;
    return blobs_describe_last(&attached->blobs, &attached->jvm, description);
}

static bool name_code(void *vm, uint64_t address, struct buffer *name, uint64_t *start)
{
    struct attached_jvm *attached = vm;
    return blobs_name(&attached->blobs, &attached->jvm, address, name, start);
}

static enum code_owner classify(void *vm, struct code_query *query, struct code_site *site)
{
    struct attached_jvm *attached = vm;
    return frame_rules_classify(&attached->jvm, query, site);
}

static bool second_rule(void *vm, struct code_query *query, const struct code_site *site,
                        struct frame_rule *rule)
{
    (void)vm;
    return frame_rules_find_second(query, site, rule);
}

static enum call_check check_return(void *vm, struct code_query *query)
{
    (void)vm;
    return frame_rules_check_return(query);
}

static void symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct attached_jvm *attached = vm;
    interpreted_methods_symbolize(&attached->methods, &attached->jvm, frame, sink);
}

static void forget_functions(void *vm)
{
    struct attached_jvm *attached = vm;
    interpreted_methods_deinit(&attached->methods);
    agent_samples_start_over(&attached->samples);
}

// The collector may just have moved the name, so it has to begin as the kernel's does.
static bool name_thread(void *vm, uint32_t inner_tid, struct span known, struct buffer *name)
{
    struct attached_jvm *attached = vm;
    struct jvm *jvm = &attached->jvm;
    bool is_unnamed = jvm->has_tables && hotspot_version(&jvm->vm) == 8;
    if ((known.size < KERNELS_NAME_SIZE && !is_unnamed) ||
        !java_threads_read_name(&attached->threads, jvm, inner_tid, name))
        return false;
    return is_unnamed || (name->count >= KEPT_NAME_START &&
                          memcmp(name->items, known.data, KEPT_NAME_START) == 0);
}

static void read_deoptimization(void *vm, const struct probe_hit *hit,
                                struct vm_deoptimization *deoptimization)
{
    (void)vm;
    probe_hits_read_trap(hit, deoptimization);
}

static const char *name_pause(void *vm, const struct probe_hit *hit)
{
    struct attached_jvm *attached = vm;
    return probe_hits_name_collection(&attached->collectors, &attached->jvm, hit);
}

static const struct probe_reader probes = {
    .functions = {[PROBE_DEOPTIMIZATION] = STRINGS(TRAP_FUNCTIONS),
                  [PROBE_PAUSE_START] = STRINGS(COLLECTION_START),
                  [PROBE_PAUSE_END] = STRINGS(COLLECTION_END)},
    .reasons = STRINGS(TRAP_REASONS),
    .read_deoptimization = read_deoptimization,
    .name_pause = name_pause,
};

static void take_samples(void *vm, struct sample_sink *sink)
{
    struct attached_jvm *attached = vm;
    agent_samples_take(&attached->samples, sink);
}

// Returns the events that the agent has yet to be asked for.
static vm_event_set seek_samples(struct attached_jvm *attached, const struct vm_host *host)
{
    struct agent_samples *samples = &attached->samples;
    return !host->wanted_events || samples->is_open ||
                   agent_samples_open(samples, host->target, host->wanted_events)
               ? 0
               : host->wanted_events;
}

static bool poll(void *vm, struct vm_host *host)
{
    struct attached_jvm *attached = vm;
    if (!host->may_ask)
        return false;
    exact_lines_ask(&attached->exact_lines, &attached->jvm, host->target);
    // An agent cannot be unloaded, so it goes only into a JVM that was asked for.
    struct agent_tasks tasks = {.announces = host->wants_set_up || attached->jvm.is_denied};
    if (host->is_cpu_wide || attached->agent.stage == AGENT_IS_SETTLED)
        return false;
    if (attached->agent.stage == AGENT_AWAITS_JVM) {
        if (!tasks.announces && (!host->wanted_events || attached->samples.is_open))
            return false;
        // A JVM that was launched with the agent has its ring before it is ready.
        bool is_ready = jvm_attach_is_ready(host->target);
        tasks.events = seek_samples(attached, host);
        if (!is_ready)
            return true;
    }
    if (agent_loader_advance(&attached->agent, &attached->jvm, host, tasks))
        return true;
    seek_samples(attached, host);
    return false;
}

static void stop(void *vm)
{
    struct attached_jvm *attached = vm;
    exact_lines_restore(&attached->exact_lines);
    agent_loader_stop(&attached->agent);
}

static void report_coarse_lines(const struct attached_jvm *attached, struct vm_host *host,
                                struct profile *profile)
{
    if (host->coarse_sample_count < MAX(host->sample_count / 100, FEWEST_COARSE_TO_WARN))
        return;
    profile_warn(
        profile, "jvm late",
        "%s of JVM %d's samples are in methods that have coarse lines, so an inlined "
        "method's time may go to its caller. %s with "
        "`-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints`.",
        text_percent(host->coarse_sample_count, host->sample_count).text, host->target->pid,
        attached->exact_lines.is_refused ? "It was told to keep no others. Start it"
        : host->was_set_up
            ? "They were compiled before jitscope could ask for exact ones. Record again, or start "
              "it"
            : "They were compiled before jitscope asked for exact ones. Let jitscope start "
              "the JVM, without --no-setup, or start it");
}

static void report_samples(const struct attached_jvm *attached, const struct vm_host *host,
                           struct profile *profile)
{
    const struct agent_samples *samples = &attached->samples;
    pid_t pid = host->target->pid;
    uint64_t dropped = samples->header.dropped - samples->dropped_before;
    if (host->wanted_events && !samples->is_open && !attached->agent.problem)
        profile_warn(profile, "jvm samples",
                     "JVM %d gave no samples of allocations or locks, because it ended too soon, "
                     "or its descriptors could not be read. Record for longer, or as root.",
                     pid);
    if (samples->header.refused >> VM_EVENT_ALLOCATION & 1)
        profile_warn(profile, "jvm allocations",
                     "JVM %d does not let the agent sample allocations. That takes JDK 11 or "
                     "later, and no other agent that does the same.",
                     pid);
    if (samples->header.refused >> VM_EVENT_LOCK_WAIT & 1)
        profile_warn(profile, "jvm locks",
                     "Waits for the locks of java.util.concurrent are missing, because jitscope "
                     "does not know how JVM %d parks its threads. It knows HotSpot 8 to 25.",
                     pid);
    if (dropped || samples->is_damaged)
        profile_warn(profile, "jvm dropped",
                     "JVM %d lost %s of its own samples, because the recorder could not keep up, "
                     "so its totals are too low. Lower -F, or record fewer events at once.",
                     pid, dropped ? text_count(dropped).text : "some");
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    const struct attached_jvm *attached = vm;
    const struct jvm *jvm = &attached->jvm;
    pid_t pid = host->target->pid;
    if (attached->agent.problem)
        profile_warn(profile, "jvm agent", "The agent could not be loaded into JVM %d: %s.", pid,
                     attached->agent.problem);
    report_coarse_lines(attached, host, profile);
    report_samples(attached, host, profile);
    if (attached->collectors.times_whole_cycles)
        profile_warn(profile, "jvm pauses",
                     "The pauses of JVM %d are missing, because jitscope cannot tell Shenandoah's "
                     "from its concurrent work. -Xlog:gc lists them.",
                     pid);
    if (jvm->is_denied)
        profile_warn(profile, "jvm memory",
                     "Interpreted Java methods have no names, because reading the memory of JVM "
                     "%d was not permitted. Record as root, or let jitscope start it.",
                     pid);
    else if (!jvm->has_tables && jvm->sought_at && host->site_count > FEWEST_SITES_TO_WARN)
        profile_warn(profile, "jvm tables",
                     "Java stacks may be broken, because the tables of JVM %d could not be read. "
                     "jitscope knows those of HotSpot 8 to 25.",
                     pid);
}

const struct runtime_reader hotspot_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .find_code = find_code,
    .describe_code = describe_code,
    .name_code = name_code,
    .enters_code_at_start = true, // stubs too, though often by a jump
    .classify = classify,
    .second_rule = second_rule,
    .check_return = check_return,
    .symbolize = symbolize,
    .forget_functions = forget_functions,
    .name_thread = name_thread,
    .probes = &probes,
    .take_samples = take_samples,
    .poll = poll,
    .stop = stop,
    .report_problems = report_problems,
};
