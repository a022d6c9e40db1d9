#include "runtimes/hotspot/agent_loader.h"

#include "base/clock.h"
#include "runtimes/hotspot/agent_protocol.h"

static void settle(struct agent_loader *loader)
{
    if (loader->stage == AGENT_IS_LOADING) {
        jvm_attach_deinit(&loader->attach);
        agent_copy_remove(&loader->copy);
    }
    loader->stage = AGENT_IS_SETTLED;
}

void agent_loader_deinit(struct agent_loader *loader)
{
    settle(loader);
    buffer_deinit(&loader->options);
    free(loader->problem);
}

static bool fail(struct agent_loader *loader, const char *reason)
{
    loader->problem = memory_format("%s", reason);
    settle(loader);
    return false;
}

void agent_loader_stop(struct agent_loader *loader)
{
    if (loader->stage == AGENT_IS_LOADING && clock_now() - loader->attach.started_at > SECOND)
        fail(loader, "it had not answered when the recording ended");
    settle(loader);
}

static enum attach_setting read_setting(struct jvm *jvm, const struct target *target)
{
    jvm_seek_tables_now(jvm);
    if (jvm->has_tables) {
        struct hotspot_flag flag = hotspot_read_flag(&jvm->vm, "DisableAttachMechanism");
        if (flag.address)
            return flag.is_on ? ATTACH_DISABLED : ATTACH_ENABLED;
    }
    return jvm_attach_read_setting(target);
}

// The agent opens its dump before the JVM is ready. The dump of an earlier recording may be about
// to be closed, so it does not count.
static bool was_launched_with_agent(struct vm_host *host)
{
    host->read_mappings(host);
    return host->was_set_up && host->has_jitdump(host);
}

static bool begin(struct agent_loader *loader, struct jvm *jvm, struct vm_host *host,
                  struct agent_tasks tasks)
{
    if (tasks.events)
        buffer_format(&loader->options, AGENT_OPTION_EVENTS "%u,", tasks.events);
    if (tasks.announces && !was_launched_with_agent(host))
        buffer_format(&loader->options, AGENT_OPTION_ATTACHED);
    if (!loader->options.count) {
        settle(loader);
        return false;
    }
    if (!jvm_agent_bytes().size)
        return fail(loader, "this jitscope was built without a JDK, and so has no agent");
    loader->attach_setting = read_setting(jvm, host->target);
    if (!agent_copy_create(&loader->copy, host->target))
        return fail(loader,
                    "none of its /tmp, /var/tmp and /dev/shm is both writable and executable");
    jvm_attach_init(&loader->attach, host->target);
    loader->stage = AGENT_IS_LOADING;
    return true;
}

static const char *explain(int status)
{
    if (status == AGENT_IS_BUSY)
        return "it is already sampling for another recording. End that first";
    return status == AGENT_CANNOT_WRITE ? "it could not create its file"
                                        : "it does not offer the events needed";
}

bool agent_loader_advance(struct agent_loader *loader, struct jvm *jvm, struct vm_host *host,
                          struct agent_tasks tasks)
{
    if (loader->stage == AGENT_AWAITS_JVM)
        return begin(loader, jvm, host, tasks);
    if (loader->stage == AGENT_IS_SETTLED)
        return false;
    int status;
    struct error error;
    enum attach_progress progress =
        jvm_attach_load(&loader->attach, loader->attach_setting, loader->copy.path,
                        buffer_text(&loader->options), &status, &error);
    if (progress == ATTACH_FAILED)
        return fail(loader, error.message);
    if (progress == ATTACH_PENDING || status == AGENT_TOO_EARLY)
        return true;
    if (status != AGENT_RUNS)
        return fail(loader, explain(status));
    host->read_mappings(host); // while the agent's file is there for its symbols
    settle(loader);
    return false;
}
