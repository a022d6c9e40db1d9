#include "pipeline/untracked_tasks.h"

#include "base/text.h"

// The kernel's id for a task that has been reaped, and is on its way off the CPU.
#define RELEASED_ID UINT32_MAX

void untracked_tasks_deinit(struct untracked_tasks *untracked, struct stacks *stacks)
{
    stacks_end_thread(stacks, &untracked->stacks, WALK_KERNEL_ONLY);
    map_deinit(&untracked->exited[0]);
    map_deinit(&untracked->exited[1]);
}

static bool is_followable(uint32_t pid, uint32_t tid)
{
    return pid && pid != RELEASED_ID && tid != RELEASED_ID;
}

static uint32_t exited_row(const struct untracked_tasks *untracked, uint32_t tid)
{
    uint64_t row = map_get(&untracked->exited[0], tid);
    return (uint32_t)(row ? row : map_get(&untracked->exited[1], tid));
}

bool untracked_tasks_claim(struct untracked_tasks *untracked, struct tasks *tasks,
                           const struct event *event)
{
    if (event->type == EVENT_LOST || event->type == EVENT_THROTTLE)
        return false;
    if (!is_followable(event->pid, event->tid))
        return true;
    if (event->type == EVENT_FORK && !is_followable(event->parent.pid, event->parent.tid)) {
        tasks_adopt(tasks, event->pid);
        return true;
    }
    const struct thread *thread = map_get_pointer(&tasks->threads, event->tid);
    if (thread && event->type == EVENT_EXIT)
        map_set(&untracked->exited[0], event->tid, thread->row);
    return !thread && (event->type == EVENT_SAMPLE || event->type == EVENT_WALK_HINT) &&
           event->sample.in_kernel && exited_row(untracked, event->tid);
}

static uint32_t nameless_row(struct untracked_tasks *untracked, struct profile *profile)
{
    if (!untracked->nameless_row) {
        uint32_t process = profile_append(&profile->processes, (struct profile_process){.pid = 0});
        untracked->nameless_row =
            profile_append(&profile->threads, (struct profile_thread){.process = process});
        profile_name_thread(profile, untracked->nameless_row, span_of("[exited]"));
    }
    return untracked->nameless_row;
}

void untracked_tasks_add_sample(struct untracked_tasks *untracked, struct stacks *stacks,
                                struct profile_sample row, const struct event *event)
{
    // Both kinds have pid 0, but the idle task never leaves the kernel.
    if (!event->pid) {
        untracked->foreign_count += !event->sample.in_kernel;
        return;
    }
    row.thread = exited_row(untracked, event->tid);
    row.thread = row.thread ? row.thread : nameless_row(untracked, stacks->profile);
    struct event_sample kernel_part = {
        .ip = event->sample.ip,
        .in_kernel = true,
        .kernel_chain = event->sample.kernel_chain,
    };
    stacks_add(stacks, &untracked->process, row, &kernel_part, &untracked->stacks);
}

void untracked_tasks_settle(struct untracked_tasks *untracked, struct profile *profile)
{
    map_deinit(&untracked->exited[1]);
    untracked->exited[1] = untracked->exited[0];
    untracked->exited[0] = (struct map){0};
    if (untracked->foreign_count)
        profile_warn(profile, "other namespaces",
                     "Processes outside jitscope's own pid namespace were left out, with at least "
                     "%s sample%s. Run it on the host, or in a container with `--pid=host`.",
                     text_count(untracked->foreign_count).text,
                     text_plural(untracked->foreign_count));
}
