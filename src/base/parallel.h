// This function spreads independent tasks over the machine's cores.
#pragma once

#include <stddef.h>

// Calls `task` once with each index below `count`, in no certain order, and returns when all have.
// If one runs out of memory, then so does the caller.
void parallel_each(size_t count, void (*task)(void *context, size_t index), void *context);
