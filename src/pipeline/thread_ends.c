#include "pipeline/thread_ends.h"

// In periods. A thread that lived for longer and had no sample was mostly asleep.
enum { LONGEST_BRIEF_LIFE = 20 };

void thread_ends_add(struct thread_ends *ends, struct stacks *stacks,
                     const struct profile_sample *last, uint64_t started_at, uint64_t ended_at)
{
    uint64_t period = ends->period;
    if (!last->weight) {
        if (started_at && ended_at - started_at < LONGEST_BRIEF_LIFE * period)
            ends->unsampled += MIN(ended_at - started_at, period);
        return;
    }
    // Had it run for all of a longer time, there would be another sample.
    ends->owed += ended_at - last->time < period ? ended_at - last->time : period / 2;
    if (period && ends->owed >= period) {
        ends->owed -= period;
        stacks_push(stacks, *last);
        ends->restored += period;
    }
}
