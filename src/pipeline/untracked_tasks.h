// Events on a whole CPU also come from tasks that are not followed: the idle task, those outside
// the recorder's pid namespace, and threads that the kernel is still taking down after their exit.
#pragma once

#include "pipeline/tasks.h"

// All zeros is ready for use.
struct untracked_tasks {
    struct map exited[2]; // the rows of threads by tid, since the last two settlings
    uint32_t nameless_row;
    uint64_t foreign_count;
    // An empty process and thread, for stacks that have no user part.
    struct process process;
    struct thread_stacks stacks;
};

void untracked_tasks_deinit(struct untracked_tasks *untracked, struct stacks *stacks);
// Call for every event. If it returns true, the event is not for `tasks`.
bool untracked_tasks_claim(struct untracked_tasks *untracked, struct tasks *tasks,
                           const struct event *event);
// For a sample that was claimed. `row` lacks its thread, its stack and its end.
void untracked_tasks_add_sample(struct untracked_tasks *untracked, struct stacks *stacks,
                                struct profile_sample row, const struct event *event);
// Call every second or so.
void untracked_tasks_settle(struct untracked_tasks *untracked, struct profile *profile);
