#include "pipeline/process_problems.h"

static bool is_same_file(const struct jit_source *a, const struct jit_source *b)
{
    return a && b && a->file.position.device == b->file.position.device &&
           a->file.position.inode == b->file.position.inode;
}

void process_problems_check_map(const struct process *process, const struct map *running,
                                struct profile *profile)
{
    map_each (slot, running) {
        const struct process *other = slot->pointer;
        if (other != process && is_same_file(process->feed.map, other->feed.map))
            profile_warn(profile, "shared map",
                         "Processes %d and %d may have each other's names: they have the same pid "
                         "in their namespaces, and so share %s. Give each a /tmp of its own.",
                         other->target.pid, process->target.pid, process->feed.map->path);
    }
}

void process_problems_report(const struct process *process, struct profile *profile)
{
    pid_t pid = process->target.pid;
    if (process->is_hidden && process->has_unannounced_code)
        profile_warn(profile, "hidden process",
                     "Process %d lacks names, because /proc did not show its mappings: it had "
                     "exited, or it is another user's. Record as root, and start before it does.",
                     pid);
    else if (!process->target.inner_pid && process->has_unannounced_code)
        profile_warn(profile, "unknown namespace",
                     "The perf map of process %d could not be looked for, because it exited before "
                     "its namespaces could be read. Have it write a jitdump, or run for longer.",
                     pid);
}
