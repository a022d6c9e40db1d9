#include "runtimes/hotspot/jvm.h"

#include "base/clock.h"

#include <errno.h>

// Reading the first table takes milliseconds.
#define SEEK_INTERVAL (20 * MILLISECOND)
#define SEEK_INTERVAL_WHEN_OLD (10 * SECOND)

static struct jvm *jvm_of(struct hotspot_access *access)
{
    return CONTAINER_OF(access, struct jvm, access);
}

static bool read_memory(struct hotspot_access *access, uint64_t address, size_t size,
                        struct buffer *bytes)
{
    struct jvm *jvm = jvm_of(access);
    bytes->count = 0;
    errno = 0;
    bool is_read =
        !jvm->process->has_ended && target_read_memory(&jvm->process->target, address, size, bytes);
    jvm->is_denied |= errno == EPERM;
    jvm->is_gone |= errno == ESRCH || jvm->process->has_ended;
    return is_read;
}

static uint64_t find_export(struct hotspot_access *access, const char *symbol)
{
    uint64_t address = module_find_export(jvm_of(access)->library->module, symbol);
    return address ? address + jvm_of(access)->bias : 0;
}

struct jvm *jvm_create(struct process *process, const struct binary *library, uint64_t bias)
{
    struct jvm *jvm = memory_zeroed(1, sizeof *jvm);
    if (jvm)
        *jvm = (struct jvm){
            process, {read_memory, find_export}, library, bias, .agent_copy.directory_fd = -1};
    return jvm;
}

void jvm_destroy(struct jvm *jvm)
{
    if (!jvm)
        return;
    jvm_agent_give_up(jvm);
    jvm_methods_deinit(jvm);
    if (jvm->blobs)
        jit_source_release(jvm->blobs);
    vec_deinit(&jvm->known_blobs);
    interpreter_deinit(&jvm->interpreter);
    hotspot_deinit(&jvm->vm);
    free(jvm->agent_problem);
    free(jvm);
}

void jvm_seek_tables(struct jvm *jvm)
{
    if (jvm->has_interpreter)
        return;
    if (!jvm->has_tables) {
        uint64_t now = clock_now();
        bool is_old = now - jvm->process->target.start_time > SEEK_INTERVAL_WHEN_OLD;
        if (now - jvm->sought_at < (is_old ? SECOND : SEEK_INTERVAL))
            return;
        jvm->sought_at = now;
        hotspot_deinit(&jvm->vm);
        jvm->has_tables = hotspot_init(&jvm->vm, &jvm->access);
    }
    // The heaps are all there once the interpreter has been begun.
    jvm->has_interpreter = jvm->has_tables && interpreter_init(&jvm->interpreter, &jvm->vm);
    jvm->has_code_cache = jvm->has_tables && code_cache_init(&jvm->code_cache, &jvm->vm);
}

void jvm_report_problems(const struct jvm *jvm, struct profile *profile)
{
    pid_t pid = jvm->process->target.pid;
    if (jvm->agent_problem)
        profile_warn(profile, "jvm agent",
                     "Compiled Java methods have no lines or inlined calls, because the agent "
                     "could not be loaded into JVM %d: %s. `jitscope record -- COMMAND` loads it "
                     "at the start.",
                     pid, jvm->agent_problem);
    if (jvm->is_denied)
        profile_warn(profile, "jvm memory",
                     "Interpreted Java methods have no names, because reading the memory of JVM "
                     "%d was not permitted. Record as root, or let jitscope start it.",
                     pid);
    else if (!jvm->has_tables && jvm->sought_at && site_table_count(&jvm->process->sites) > 1000)
        profile_warn(profile, "jvm tables",
                     "Java stacks may be broken, because the tables of JVM %d could not be read. "
                     "jitscope knows those of HotSpot 17 to 25.",
                     pid);
}
