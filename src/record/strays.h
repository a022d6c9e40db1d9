// Events on a whole CPU also come from tasks that are not followed: the idle task, those outside
// the recorder's pid namespace, and threads that the kernel is still taking down after their exit.
#pragma once

#include "record/tasks.h"

// All zeros is ready for use.
struct strays {
    struct map exited[2]; // the rows of threads by tid, since the last two settlings
    uint32_t nameless_row;
    uint64_t foreign_count;
    // An empty process and thread, for stacks that have no user part.
    struct process process;
    struct thread_stacks stacks;
};

void strays_deinit(struct strays *strays, struct stacks *stacks);
// Call for every event. If it returns true, the event is not for `tasks`.
bool strays_claim(struct strays *strays, struct tasks *tasks, const struct event *event);
// For a sample that was claimed. `row` lacks its thread, its stack and its end.
void strays_add_sample(struct strays *strays, struct stacks *stacks, struct profile_sample row,
                       const struct event *event);
// Call every second or so.
void strays_settle(struct strays *strays, struct profile *profile);
