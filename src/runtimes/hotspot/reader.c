#include "runtimes/hotspot/reader.h"

#include "base/text.h"
#include "runtimes/hotspot/agent_loader.h"
#include "runtimes/hotspot/blobs.h"
#include "runtimes/hotspot/exact_lines.h"
#include "runtimes/hotspot/frame_rules.h"
#include "runtimes/hotspot/interpreted_methods.h"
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

static bool poll(void *vm, struct vm_host *host)
{
    struct attached_jvm *attached = vm;
    if (!host->may_ask)
        return false;
    exact_lines_ask(&attached->exact_lines, &attached->jvm, host->target);
    // An agent cannot be unloaded, so it goes only into a JVM that was asked for.
    return !host->is_cpu_wide && (host->wants_set_up || attached->jvm.is_denied) &&
           agent_loader_advance(&attached->agent, &attached->jvm, host);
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

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    const struct attached_jvm *attached = vm;
    const struct jvm *jvm = &attached->jvm;
    pid_t pid = host->target->pid;
    if (attached->agent.problem)
        profile_warn(profile, "jvm agent", "The agent could not be loaded into JVM %d: %s.", pid,
                     attached->agent.problem);
    report_coarse_lines(attached, host, profile);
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
    .poll = poll,
    .stop = stop,
    .report_problems = report_problems,
};
