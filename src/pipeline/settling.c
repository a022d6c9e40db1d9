#include "pipeline/settling.h"

#include "base/clock.h"
#include "pipeline/process_problems.h"
#include "pipeline/reported_events.h"
#include "pipeline/vm_host.h"

// The events from before it was found gone must be handled first.
void settling_end_vanished(struct tasks *tasks)
{
    vec_each (item, &tasks->processes) {
        struct process *process = *item;
        if (process->has_ended)
            continue;
        if (process->found_gone_at && process->found_gone_at < tasks->horizon)
            tasks_end(tasks, process, ENDS_BY_EXIT);
        else if (!process->found_gone_at && !process_handle_exists(&process->handle))
            process->found_gone_at = clock_now();
    }
}

// Its last names may be in a buffer of an ancestor that is still running.
static bool may_get_more_names(const struct process *process)
{
    if (!process->has_ended || process->feed.children.count)
        return true;
    for (const struct process *ancestor = process->parent; ancestor; ancestor = ancestor->parent) {
        if (process->site_count && !ancestor->has_ended && ancestor->feed.sources.count)
            return true;
    }
    return false;
}

void settling_conclude(struct tasks *tasks, struct process *process)
{
    if (tasks->is_cpu_wide && !process->site_count)
        return;
    stacks_split_unannounced(tasks->stacks, process);
    if (may_have_announced(process))
        jit_feed_report_problems(&process->feed, process->has_unannounced_code, tasks->profile);
    set_up_report_problems(&tasks->set_up, process, tasks->profile);
    vm_host_report_problems(tasks, process);
    process_problems_report(process, tasks->profile);
}

// Children first, since a parent stays for as long as it has any. Returns whether one that was let
// go had unnamed code.
static bool let_go(struct tasks *tasks, bool (*must_stay)(const struct process *process))
{
    bool had_unnamed_code = false;
    for (size_t i = tasks->processes.count; i-- > 0;) {
        struct process *process = tasks->processes.items[i];
        if (must_stay(process))
            continue;
        had_unnamed_code |= process->has_unannounced_code;
        settling_conclude(tasks, process);
        tasks_destroy_process(tasks, process);
        tasks->processes.items[i] = NULL;
    }
    size_t kept = 0;
    vec_each (process, &tasks->processes) {
        if (*process)
            tasks->processes.items[kept++] = *process;
    }
    tasks->processes.count = kept;
    return had_unnamed_code;
}

static bool is_needed_or_holds_no_file(const struct process *process)
{
    return !process->has_ended || process->feed.children.count ||
           !(process->feed.has_files || process->leftovers.working_directories.count);
}

bool settling_give_up_waiting(struct tasks *tasks)
{
    return let_go(tasks, is_needed_or_holds_no_file);
}

void settling_run(struct tasks *tasks)
{
    // Parents first here, since their files name their children's code too.
    vec_each (item, &tasks->processes) {
        struct process *process = *item;
        if (may_have_announced(process))
            tasks_poll(tasks, process, process->has_ended ? POLL_KNOWN_FILES : POLL_FOR_NEW_MAP);
        reported_events_take(tasks, process);
        stacks_rename(tasks->stacks, process);
    }
    let_go(tasks, may_get_more_names);
}
