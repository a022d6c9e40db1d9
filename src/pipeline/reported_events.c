#include "pipeline/reported_events.h"

#include "pipeline/vm_host.h"
#include "stackwalk/given_stacks.h"

struct taker {
    struct sample_sink sink;
    struct tasks *tasks;
    struct process *process;
    const struct runtime *runtime;
};

static uint32_t add_function(struct sample_sink *sink, struct span name, struct span file)
{
    struct taker *taker = CONTAINER_OF(sink, struct taker, sink);
    struct tasks *tasks = taker->tasks;
    return given_stacks_add_function(tasks->profile,
                                     stacks_need_sites(tasks->stacks, taker->process),
                                     taker->runtime, name, file);
}

static void add_sample(struct sample_sink *sink, const struct vm_sample *sample)
{
    struct taker *taker = CONTAINER_OF(sink, struct taker, sink);
    struct tasks *tasks = taker->tasks;
    struct profile_sample row = {
        .time = sample->time,
        .weight = sample->weight,
        .event = tasks->vm_event_rows[sample->event],
        .end = sample->is_truncated ? WALK_TOO_DEEP : WALK_COMPLETE,
    };
    if (!row.event || !tasks_is_recorded(tasks, row.time))
        return;
    uint32_t tid = tasks_find_outer_tid(tasks, taker->process, sample->inner_tid);
    row.thread = tasks_row_of_thread(tasks, taker->process, tid);
    row.stack = given_stacks_intern(tasks->profile,
                                    stacks_need_sites(tasks->stacks, taker->process), sample);
    stacks_push(tasks->stacks, row);
    struct thread *thread = map_get_pointer(&tasks->threads, tid);
    if (thread && thread->process == taker->process)
        vm_host_name_thread(tasks, thread);
}

static void add_announced(const struct taker *taker, const struct jitdump_event *event)
{
    struct tasks *tasks = taker->tasks;
    struct profile *profile = tasks->profile;
    uint32_t thread = tasks_row_of_thread(tasks, taker->process,
                                          tasks_find_outer_tid(tasks, taker->process, event->tid));
    string_id text = profile_string(profile, event->text);
    if (event->kind == JITDUMP_BLOCK_PAUSE) {
        vec_push(&profile->pauses,
                 (struct profile_pause){event->time, event->duration, thread, text});
        return;
    }
    struct profile_deoptimization row = {event->time, thread, .reason = text};
    struct vm_deoptimization given = {event->address, .file = event->file, .line = event->line};
    given_stacks_place(profile, taker->process, NULL, &given, &row);
    vec_push(&profile->deoptimizations, row);
}

static void take_announced(const struct taker *taker)
{
    struct jit_feed *feed = &taker->process->feed;
    size_t taken = 0;
    vec_each (pending, &feed->events) {
        uint64_t end = pending->event.time + pending->event.duration;
        if (end > taker->sink.until)
            break;
        if (tasks_is_recorded(taker->tasks, end))
            add_announced(taker, &pending->event);
        taken++;
    }
    jit_feed_drop_events(feed, taken);
}

void reported_events_take(struct tasks *tasks, struct process *process)
{
    if (!process->feed.events.count && !(tasks->vm_events && process->vms.count))
        return;
    struct taker taker = {
        .sink = {process->has_ended ? UINT64_MAX : tasks->horizon, add_function, add_sample},
        .tasks = tasks,
        .process = process,
    };
    take_announced(&taker);
    vec_each (vm, &process->vms) {
        taker.runtime = vm->runtime;
        if (vm->runtime->reader->take_samples)
            vm->runtime->reader->take_samples(vm->state, &taker.sink);
    }
}
