// The recorder's threads differ in how soon they must run on a busy machine.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

// Raising works only with privileges.
enum thread_priority {
    PRIORITY_URGENT = -15,
    PRIORITY_PROMPT = -6, // what it reads from a target is gone when that exits
    PRIORITY_BACKGROUND = 6,
};

// For the calling thread, relative to what it inherited.
static inline void priority_set(enum thread_priority priority)
{
    id_t thread = (id_t)gettid();
    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + priority);
}
