#include "runtimes/hotspot/reader.h"

#include "runtimes/hotspot/agent_loader.h"
#include "runtimes/hotspot/blobs.h"
#include "runtimes/hotspot/frame_rules.h"
#include "runtimes/hotspot/interpreted_methods.h"

// With fewer, the JVM may only have been too early in its start to have tables.
enum { FEWEST_SITES_TO_WARN = 1000 };

struct attached_jvm {
    struct jvm jvm;
    struct blobs blobs;
    struct interpreted_methods methods;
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

static bool poll(void *vm, struct vm_host *host)
{
    struct attached_jvm *attached = vm;
    // An agent cannot be unloaded, so it goes only into a JVM that was asked for.
    return host->may_ask && !host->is_cpu_wide &&
           agent_loader_advance(&attached->agent, &attached->jvm, host);
}

static void stop(void *vm)
{
    struct attached_jvm *attached = vm;
    agent_loader_stop(&attached->agent);
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    const struct attached_jvm *attached = vm;
    const struct jvm *jvm = &attached->jvm;
    pid_t pid = host->target->pid;
    if (attached->agent.problem)
        profile_warn(profile, "jvm agent",
                     "Compiled Java methods have no lines or inlined calls, because the agent "
                     "could not be loaded into JVM %d: %s. `jitscope record -- COMMAND` loads it "
                     "at the start.",
                     pid, attached->agent.problem);
    else if (attached->agent.is_late)
        profile_warn(profile, "jvm late",
                     "Methods that JVM %d compiled before jitscope attached have coarse lines, so "
                     "an inlined method's time may go to its caller. Start the JVM with "
                     "`-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints`, or let `jitscope "
                     "record -- COMMAND` start it.",
                     pid);
    if (host->is_cpu_wide && !host->has_jitdump(host))
        profile_warn(
            profile, "jvm without agent",
            "Compiled Java methods have no lines or inlined calls, because --cgroup and -a "
            "load no agent into a JVM. Record it with `-p %d` for those.",
            pid);
    if (jvm->is_denied)
        profile_warn(profile, "jvm memory",
                     "Interpreted Java methods have no names, because reading the memory of JVM "
                     "%d was not permitted. Record as root, or let jitscope start it.",
                     pid);
    else if (!jvm->has_tables && jvm->sought_at && host->site_count > FEWEST_SITES_TO_WARN)
        profile_warn(profile, "jvm tables",
                     "Java stacks may be broken, because the tables of JVM %d could not be read. "
                     "jitscope knows those of HotSpot 17 to 25.",
                     pid);
}

const struct runtime_reader hotspot_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .find_code = find_code,
    .describe_code = describe_code,
    .enters_code_at_start = true, // stubs too, though often by a jump
    .classify = classify,
    .second_rule = second_rule,
    .check_return = check_return,
    .symbolize = symbolize,
    .forget_functions = forget_functions,
    .poll = poll,
    .stop = stop,
    .report_problems = report_problems,
};
