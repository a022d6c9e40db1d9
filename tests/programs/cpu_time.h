// Workloads run for CPU time, so that their profiles hold on a busy machine.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static inline double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// LLVM's JITs have no thread-local variables without their own runtime.
#ifndef SLICE_STORAGE
#define SLICE_STORAGE __thread
#endif

// Under emulation, starting takes so long that workloads must run for longer to outweigh it.
static inline double slowness(void)
{
    // NOLINTBEGIN(bugprone-signal-handler): only raise() starts a handler that gets here
    const char *factor = getenv("WORKLOAD_SLOWNESS");
    return factor ? strtod(factor, NULL) : 1;
    // NOLINTEND(bugprone-signal-handler)
}

// About a quarter of a millisecond's worth of loop turns. It varies, so that a workload cannot fall
// into step with the sampling clock. Emulation slows reading the clock far more than it slows the
// loops, so slices are then longer.
static inline uint64_t next_slice(void)
{
    static SLICE_STORAGE uint32_t state = 1, stretch;
    if (!stretch)
        stretch = (uint32_t)(slowness() * slowness() * slowness());
    state = state * 1664525 + 1013904223;
    return (uint64_t)(30000 + (state >> 16)) * stretch;
}

#define FOR_CPU_SECONDS(seconds)                                                                   \
    for (double end = cpu_seconds() + (seconds)*slowness(); cpu_seconds() < end;)
