// A breakpoint here is one of the processor's own. A thread that reaches it leaves a record with
// its arguments, and runs on. No code is changed, nothing is stopped, and no privilege is needed
// beyond that for sampling.
#pragma once

#include "capture/rings.h"

enum { MOST_BREAKPOINTS = 4 }; // the processor has no more for a thread

// The breakpoints of one process. All zeros is none.
struct breakpoints {
    uint64_t addresses[MOST_BREAKPOINTS]; // 0 where one is not wanted
    VEC(int) fds;
};

// Opens the rings for the records of all processes. They are samples, with the registers that hold
// arguments and the top of the stack.
bool breakpoints_open_rings(struct rings *rings, struct error *error);
// Sets them in every thread of a process, and in those that it starts. `process` is its directory
// in /proc. Returns NULL, or why that failed.
const char *breakpoints_set(struct breakpoints *breakpoints, const struct rings *rings,
                            int process);
// The same for one in jitscope itself, which is never turned on.
const char *breakpoints_try(void);
// Returns how often they were reached.
uint64_t breakpoints_remove(struct breakpoints *breakpoints);
