#include "pipeline/tasks.h"
#include "runtimes/hotspot/agent_protocol.h"
#include "runtimes/hotspot/jvm.h"

void jvm_agent_give_up(struct jvm *jvm)
{
    if (jvm->agent_stage == AGENT_IS_LOADING)
        jvm_attach_deinit(&jvm->attach);
    agent_copy_remove(&jvm->agent_copy);
    jvm->agent_stage = AGENT_IS_SETTLED;
}

static bool fail(struct jvm *jvm, const char *reason)
{
    jvm->agent_problem = memory_format("%s", reason);
    jvm_agent_give_up(jvm);
    return false;
}

static enum attach_setting read_setting(struct jvm *jvm)
{
    bool is_disabled;
    jvm->sought_at = 0;
    jvm_seek_tables(jvm);
    if (jvm->has_tables && hotspot_read_flag(&jvm->vm, "DisableAttachMechanism", &is_disabled))
        return is_disabled ? ATTACH_DISABLED : ATTACH_ENABLED;
    return jvm_attach_read_setting(&jvm->process->target);
}

// The agent opens its dump before the JVM is ready. The dump of an earlier recording may be about
// to be closed, so it does not count.
static bool was_launched_with_agent(struct jvm *jvm, struct tasks *tasks)
{
    tasks_read_mappings(tasks, jvm->process);
    return tasks->set_up.is_applied && jit_feed_has(&jvm->process->feed, &jitdump_source_kind);
}

static bool begin(struct jvm *jvm, struct tasks *tasks)
{
    if (was_launched_with_agent(jvm, tasks)) {
        jvm->agent_stage = AGENT_IS_SETTLED;
        return false;
    }
    if (!jvm_agent_bytes().size)
        return fail(jvm, "this jitscope was built without a JDK, and so has no agent");
    if (!agent_copy_create(&jvm->agent_copy, &jvm->process->target))
        return fail(jvm, "none of its /tmp, /var/tmp and /dev/shm is both writable and executable");
    jvm->attach_setting = read_setting(jvm);
    jvm_attach_init(&jvm->attach, &jvm->process->target);
    jvm->agent_stage = AGENT_IS_LOADING;
    return true;
}

bool jvm_agent_load(struct jvm *jvm, struct tasks *tasks)
{
    if (jvm->agent_stage == AGENT_AWAITS_JVM)
        return !jvm_attach_is_ready(&jvm->process->target) || begin(jvm, tasks);
    if (jvm->agent_stage == AGENT_IS_SETTLED)
        return false;
    int status;
    struct error error;
    enum attach_progress progress =
        jvm_attach_load(&jvm->attach, jvm->attach_setting, jvm->agent_copy.path,
                        AGENT_OPTION_ATTACHED, &status, &error);
    if (progress == ATTACH_FAILED)
        return fail(jvm, error.message);
    if (progress == ATTACH_PENDING || status == AGENT_TOO_EARLY)
        return true;
    if (status != AGENT_RUNS)
        return fail(jvm, status == AGENT_CANNOT_WRITE ? "it could not create its dump"
                                                      : "it does not offer the events needed");
    tasks_read_mappings(tasks, jvm->process); // while the agent's file is there for its symbols
    jvm_agent_give_up(jvm);
    return false;
}
