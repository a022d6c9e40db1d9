// A thread's clock starts a whole period away from its first sample, and what it runs after its
// last is never sampled. That is much of a brief thread's time, so these functions make up for it.
#pragma once

#include "stackwalk/stacks.h"

struct thread_ends {
    uint64_t period;    // of the first event; 0 unless that is a clock which follows threads
    uint64_t unsampled; // about how long those threads ran that had no sample at all
    uint64_t owed;      // less than a period
    uint64_t restored;  // the weight of the samples that were counted twice
};

// Call when a thread exits. Once the ends of threads add up to a period, the last sample of this
// one counts twice.  `started_at` is 0 if it is not known.
void thread_ends_add(struct thread_ends *ends, struct stacks *stacks,
                     const struct profile_sample *last, uint64_t started_at, uint64_t ended_at);
