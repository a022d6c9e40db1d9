// Every time in jitscope is in nanoseconds of CLOCK_MONOTONIC, as in jitdump records.
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t clock_from_timespec(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_from_timespec(now);
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

// File times may come from a clock that only moves at the timer tick. An idle CPU can be a tick
// late with that, too.
static inline uint64_t clock_file_time_lag(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return 2 * clock_from_timespec(tick);
}

// Converts a time on another clock. One from before the machine started becomes 0.
static inline uint64_t clock_convert(clockid_t clock, uint64_t time)
{
    uint64_t lead = clock_read(clock);
    uint64_t now = clock_now();
    return time + now > lead ? time + now - lead : 0;
}
