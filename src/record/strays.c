#include "record/strays.h"

#include "base/text.h"

// The kernel's id for a task that has been reaped, and is on its way off the CPU.
#define RELEASED_ID UINT32_MAX

void strays_deinit(struct strays *strays, struct stacks *stacks)
{
    stacks_end_thread(stacks, &strays->stacks, WALK_KERNEL_ONLY);
    map_deinit(&strays->exited[0]);
    map_deinit(&strays->exited[1]);
}

static bool is_followable(uint32_t pid, uint32_t tid)
{
    return pid && pid != RELEASED_ID && tid != RELEASED_ID;
}

static uint32_t exited_row(const struct strays *strays, uint32_t tid)
{
    uint64_t row = map_get(&strays->exited[0], tid);
    return (uint32_t)(row ? row : map_get(&strays->exited[1], tid));
}

bool strays_claim(struct strays *strays, struct tasks *tasks, const struct event *event)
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
        map_set(&strays->exited[0], event->tid, thread->row);
    return !thread && (event->type == EVENT_SAMPLE || event->type == EVENT_WALK_HINT) &&
           event->sample.in_kernel && exited_row(strays, event->tid);
}

static uint32_t nameless_row(struct strays *strays, struct profile *profile)
{
    if (!strays->nameless_row) {
        uint32_t process = profile_append(&profile->processes, (struct profile_process){.pid = 0});
        strays->nameless_row =
            profile_append(&profile->threads, (struct profile_thread){.process = process});
        profile_name_thread(profile, strays->nameless_row, span_of("[exited]"));
    }
    return strays->nameless_row;
}

void strays_add_sample(struct strays *strays, struct stacks *stacks, struct profile_sample row,
                       const struct event *event)
{
    // Both kinds have pid 0, but the idle task never leaves the kernel.
    if (!event->pid) {
        strays->foreign_count += !event->sample.in_kernel;
        return;
    }
    row.thread = exited_row(strays, event->tid);
    row.thread = row.thread ? row.thread : nameless_row(strays, stacks->profile);
    struct event_sample kernel_part = {
        .ip = event->sample.ip,
        .in_kernel = true,
        .kernel_chain = event->sample.kernel_chain,
    };
    stacks_add(stacks, &strays->process, row, &kernel_part, &strays->stacks);
}

void strays_settle(struct strays *strays, struct profile *profile)
{
    map_deinit(&strays->exited[1]);
    strays->exited[1] = strays->exited[0];
    strays->exited[0] = (struct map){0};
    if (strays->foreign_count)
        profile_warn(profile, "other namespaces",
                     "Processes outside jitscope's own pid namespace were left out, with at least "
                     "%s sample%s. Run it on the host, or in a container with `--pid=host`.",
                     text_count(strays->foreign_count).text, text_plural(strays->foreign_count));
}
