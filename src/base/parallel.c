#include "base/parallel.h"

#include "base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 8 };

struct work {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool has_run_out;
};

static void *take_tasks(void *shared)
{
    struct work *work = shared;
    ON_OUT_OF_MEMORY {
        work->has_run_out = true;
        return NULL;
    }
    for (size_t index; !work->has_run_out && (index = work->next++) < work->count;)
        work->task(work->context, index);
    return NULL;
}

// Each thread's stack would count towards a limit on memory.
static size_t count_usable_cores(void)
{
    cpu_set_t cpus;
    return memory_is_limited() || sched_getaffinity(0, sizeof cpus, &cpus) != 0
               ? 1
               : (size_t)CPU_COUNT(&cpus);
}

void parallel_each(size_t count, void (*task)(void *context, size_t index), void *context)
{
    struct work work = {task, context, count, 0, false};
    pthread_t helpers[MOST_THREADS];
    size_t started = 0, wanted = MIN(MIN(count_usable_cores(), MOST_THREADS), count);
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, take_tasks, &work) == 0)
        started++;
    take_tasks(&work);
    while (started)
        pthread_join(helpers[--started], NULL);
    if (work.has_run_out)
        memory_fail();
}
