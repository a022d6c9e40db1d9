#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/sampler.h"
#include "pipeline/reclaim.h"
#include "pipeline/reported_events.h"
#include "pipeline/settling.h"
#include "pipeline/vm_host.h"
#include "stackwalk/native_details.h"
#include "target/procfs.h"

// With a write every second, this keeps the file less than two seconds behind.
#define LONGEST_WAIT_FOR_RULES (600 * MILLISECOND)
#define MAPPINGS_READ_INTERVAL (100 * MILLISECOND)
#define LIST_POLL_INTERVAL (20 * MILLISECOND)
#define BUFFER_COPY_INTERVAL (50 * MILLISECOND)

void pipeline_init(struct pipeline *pipeline, struct profile *profile,
                   const struct pipeline_options *options)
{
    *pipeline = (struct pipeline){
        .options = *options,
        .profile = profile,
        .stacks = {profile, options->chain_limit, options->details.keeps_all_code,
                   .sample_count = 0},
        .shortages_before = memory_shortage_count(),
    };
    tasks_init(&pipeline->tasks, profile, &pipeline->stacks, options->details.debug_directory);
    pipeline->tasks.sources.embeds = options->details.embeds_source;
    pipeline->tasks.sources.follows_maps = !options->details.skips_source_maps;
    pipeline->tasks.is_cpu_wide = options->is_cpu_wide;
}

void pipeline_deinit(struct pipeline *pipeline)
{
    probes_deinit(&pipeline->probes);
    tasks_deinit(&pipeline->tasks);
    untracked_tasks_deinit(&pipeline->untracked, &pipeline->stacks);
    stacks_deinit(&pipeline->stacks);
}

void pipeline_use_bpf_tables(struct pipeline *pipeline, struct bpf_tables *tables)
{
    pipeline->stacks.bpf.tables = tables;
}

static enum poll_depth routine_depth(const struct process *process)
{
    bool awaits_map = process->has_jit_memory && !process->feed.map && !process->has_ended;
    return awaits_map ? POLL_FOR_NEW_MAP : POLL_KNOWN_FILES;
}

// Whatever was announced before a sample is read before its stack is walked.
static void catch_up(struct pipeline *pipeline, struct process *process, const struct event *event)
{
    bool is_unmapped =
        !event->sample.in_kernel && !mappings_find(&process->mappings, event->sample.ip);
    if (!process->target.import && (is_unmapped || pipeline->lost_at > process->mappings_read_at) &&
        event->time > process->mappings_read_at + MAPPINGS_READ_INTERVAL)
        tasks_read_mappings(&pipeline->tasks, process);
    // Another process may link this one's code.
    struct tasks *tasks = &pipeline->tasks;
    if (process->has_jit_memory && !process->feed.has_files && tasks->all_polled_at < event->time) {
        tasks->all_polled_at = tasks->self.import ? UINT64_MAX : clock_now();
        map_each (slot, &tasks->running)
            tasks_poll(tasks, slot->pointer, POLL_KNOWN_FILES);
        process->feed.polled_at = 0;
    }
    for (; process; process = process->parent) {
        // A list for debuggers goes with its process, so it cannot wait while the recorder is
        // behind.
        if (process->feed.polled_at < event->time ||
            (process->feed.descriptors.count &&
             clock_now() > process->feed.polled_at + LIST_POLL_INTERVAL))
            tasks_poll(&pipeline->tasks, process, routine_depth(process));
    }
}

static uint32_t event_number(const struct pipeline *pipeline, const struct event_sample *sample)
{
    if (sample->bpf_outcome)
        return sample->bpf_event;
    const struct map *event_by_id = pipeline->options.event_by_id;
    return event_by_id ? (uint32_t)map_get(event_by_id, sample->id) : 1;
}

static struct profile_sample row_of(const struct pipeline *pipeline, const struct event *event)
{
    return (struct profile_sample){
        .time = event->time,
        .weight = event->sample.period ? event->sample.period : pipeline->options.fixed_period,
        .event = event_number(pipeline, &event->sample),
    };
}

static struct waiting_thread waiter_of(struct pipeline *pipeline, const struct thread *thread)
{
    return (struct waiting_thread){&pipeline->stacks, thread->process, thread->row,
                                   pipeline->profile->threads.items[thread->row].tid,
                                   pipeline->options.wait_period};
}

static void count_wait(struct pipeline *pipeline, struct thread *thread, uint64_t time)
{
    struct waiting_thread waiter = waiter_of(pipeline, thread);
    wait_count(&thread->wait, &waiter, MIN(time, pipeline->tasks.ignore_samples_after));
}

static void handle_switch(struct pipeline *pipeline, const struct event *event)
{
    struct thread *thread = map_get_pointer(&pipeline->tasks.threads, event->tid);
    if (!thread || !pipeline->options.wait_period)
        return;
    if (event->context_switch.is_out) {
        wait_begin(&thread->wait, event->time, event->context_switch.is_preempted);
    } else {
        count_wait(pipeline, thread, event->time);
        wait_end(&thread->wait);
    }
}

static bool is_of_switch(const struct pipeline *pipeline, const struct event *event)
{
    return pipeline->options.wait_period && event_number(pipeline, &event->sample) == SWITCH_EVENT;
}

static void handle_sample(struct pipeline *pipeline, struct thread *thread, struct event *event)
{
    stacks_add_vm_stack(&pipeline->stacks, thread->process, event, &thread->stacks);
    if (is_of_switch(pipeline, event)) {
        catch_up(pipeline, thread->process, event);
        wait_hold_sample(&thread->wait, &event->sample, event->time);
        return;
    }
    if (thread->wait.counted_until)
        wait_end(&thread->wait); // the record of its switch was lost
    struct profile_sample row = row_of(pipeline, event);
    row.thread = thread->row;
    pipeline->first_event_weight += row.event == 1 ? row.weight : 0;
    if (event->time > pipeline->tasks.ignore_samples_after)
        return;
    catch_up(pipeline, thread->process, event);
    stacks_add(&pipeline->stacks, thread->process, row, &event->sample, &thread->stacks);
}

static void handle_hint(struct pipeline *pipeline, struct thread *thread, const struct event *event)
{
    catch_up(pipeline, thread->process, event);
    stacks_take_hint(&pipeline->stacks, thread->process, event, &thread->stacks);
}

// A new VM is asked at once, since its first samples make the recorder load its symbols.
static void handle_mapping(struct pipeline *pipeline, struct process *process,
                           const struct event_mapping *mapping)
{
    size_t vm_count = process->vms.count;
    tasks_handle_mapping(&pipeline->tasks, process, mapping);
    if (process->vms.count == vm_count || process->target.import)
        return;
    probes_watch(&pipeline->probes, process);
    vm_host_poll(&pipeline->tasks, process);
}

static void handle_thread_event(struct pipeline *pipeline, const struct event *event)
{
    struct thread *thread = tasks_thread(&pipeline->tasks, event->pid, event->tid);
    struct event completed = *event;
    if (event->type == EVENT_SAMPLE) {
        handle_sample(pipeline, thread, &completed);
        vm_host_name_thread(&pipeline->tasks, thread);
    } else if (event->type == EVENT_WALK_HINT) {
        handle_hint(pipeline, thread, event);
    } else if (event->type == EVENT_MAPPING) {
        handle_mapping(pipeline, thread->process, &event->mapping);
    } else {
        profile_name_thread(pipeline->profile, thread->row, event->name);
        thread->samples_since_naming = 0;
    }
}

void pipeline_handle(struct pipeline *pipeline, const struct event *event)
{
    struct tasks *tasks = &pipeline->tasks;
    tasks->horizon = MAX(tasks->horizon, event->time);
    tasks->started_at = tasks->started_at ? tasks->started_at : event->time;
    if (event->type == EVENT_SWITCH) {
        handle_switch(pipeline, event);
        return;
    }
    if (pipeline->options.is_cpu_wide &&
        untracked_tasks_claim(&pipeline->untracked, tasks, event)) {
        if (event->type == EVENT_SAMPLE && event->time <= pipeline->tasks.ignore_samples_after &&
            !is_of_switch(pipeline, event))
            untracked_tasks_add_sample(&pipeline->untracked, &pipeline->stacks,
                                       row_of(pipeline, event), event);
        return;
    }
    if (event->type == EVENT_MAPPING || event->type == EVENT_FORK || event->type == EVENT_EXEC) {
        pipeline->last_news_at = event->time;
        reclaim_descriptors(tasks);
    }
    struct thread *thread;
    switch (event->type) {
    case EVENT_SAMPLE:
    case EVENT_WALK_HINT:
    case EVENT_MAPPING:
    case EVENT_NAME:
        handle_thread_event(pipeline, event);
        break;
    case EVENT_DEFERRED_CHAIN:
        thread = map_get_pointer(&tasks->threads, event->tid);
        if (thread)
            stacks_add_deferred_chain(&pipeline->stacks, &event->sample, &thread->stacks);
        break;
    case EVENT_FORK:
        tasks_handle_fork(tasks, event);
        break;
    case EVENT_EXEC:
        tasks_handle_exec(tasks, event);
        break;
    case EVENT_EXIT:
        thread = map_get_pointer(&tasks->threads, event->tid);
        if (thread && event->time <= pipeline->tasks.ignore_samples_after)
            thread_ends_add(&pipeline->thread_ends, &pipeline->stacks, &thread->stacks.last_row,
                            thread->started_at, event->time);
        tasks_handle_exit(tasks, event);
        break;
    case EVENT_LOST:
        pipeline->lost_count += event->lost;
        pipeline->lost_at = event->time;
        break;
    case EVENT_THROTTLE:
        pipeline->throttle_count++;
        break;
    case EVENT_OTHER:
    default:
        break;
    }
}

bool pipeline_tick(struct pipeline *pipeline, uint64_t horizon)
{
    struct tasks *tasks = &pipeline->tasks;
    tasks->horizon = horizon;
    tasks->wants_set_up = pipeline->options.wants_set_up;
    tasks->may_ask_vms =
        pipeline->options.may_ask_vms && pipeline->tasks.ignore_samples_after == UINT64_MAX;
    reclaim_descriptors(tasks);
    bool is_growing = pipeline->is_asking_vm = pipeline->sees_generated_code = false;
    pipeline->sees_vm_stack = false;
    map_each (slot, &tasks->running) {
        struct process *process = slot->pointer;
        set_up_watch(&tasks->set_up, process);
        pipeline->sees_generated_code |= process->has_jit_memory || process->feed.sources.count;
        pipeline->sees_vm_stack |= process_vm_stack(process, &(uint8_t){0}) != NULL;
        pipeline->is_asking_vm |= vm_host_poll(tasks, process);
        uint64_t previous_size = process->map_size_at_tick;
        if (process->feed.polled_at < horizon ||
            (!process->feed.has_files && process->feed.map_sought_at < horizon))
            tasks_poll(tasks, process, routine_depth(process));
        stacks_update_bpf(&pipeline->stacks, process);
        if (tasks->started_at) {
            probes_watch(&pipeline->probes, process);
            reported_events_take(tasks, process);
        }
        if (horizon > process->feed.buffers_copied_at + BUFFER_COPY_INTERVAL)
            jit_feed_copy_buffers(&process->feed);
        process->map_size_at_tick = process->feed.map ? process->feed.map->file.size : 0;
        is_growing |= process->map_size_at_tick != previous_size;
    }
    map_each (slot, &tasks->threads) {
        if (!pipeline->options.wait_period)
            break;
        struct thread *thread = slot->pointer;
        struct waiting_thread waiter = waiter_of(pipeline, thread);
        wait_probe(&thread->wait, &waiter, horizon);
    }
    stacks_retry(&pipeline->stacks, horizon - MIN(horizon, LONGEST_WAIT_FOR_RULES));
    return is_growing;
}

void pipeline_adopt_waits(struct pipeline *pipeline)
{
    map_each (slot, &pipeline->tasks.threads) {
        struct thread *thread = slot->pointer;
        struct waiting_thread waiter = waiter_of(pipeline, thread);
        if (waiter.period)
            wait_adopt(&thread->wait, &waiter);
    }
}

// A wait whose stack is still being checked is left for the next time, unless there is none.
static void count_waits(struct pipeline *pipeline, bool is_last)
{
    map_each (slot, &pipeline->tasks.threads) {
        struct thread *thread = slot->pointer;
        if (is_last || thread->wait.probed_until <= pipeline->tasks.horizon)
            count_wait(pipeline, thread, pipeline->tasks.horizon);
    }
}

static void report_shortages(struct pipeline *pipeline)
{
    if (memory_shortage_count() != pipeline->shortages_before)
        profile_warn(pipeline->profile, "memory",
                     "Some names, lines or code may be missing, because they did not fit in the "
                     "memory that jitscope had. Raise the limit that `ulimit -v` shows.");
}

static void prepare_for_writing(struct pipeline *pipeline)
{
    reclaim_descriptors(&pipeline->tasks);
    // Samples that wait for an ended process must not outlive it.
    stacks_retry(&pipeline->stacks, 0);
    settling_run(&pipeline->tasks);
    probes_report(&pipeline->probes);
    untracked_tasks_settle(&pipeline->untracked, pipeline->profile);
    kernel_frames_name(&pipeline->stacks.kernel, pipeline->profile);
    profile_set_fact(pipeline->profile, FACT_COPIED, pipeline->stacks.copy_count, "");
    profile_set_fact(pipeline->profile, FACT_LOST, pipeline->lost_count - pipeline->lost_before,
                     "");
    report_shortages(pipeline);
    if (pipeline->throttle_count)
        profile_warn(pipeline->profile, WARNING_THROTTLED,
                     "The kernel paused sampling %s time%s because it came too fast, so some time "
                     "is missing. Lower the frequency with -F.",
                     text_count(pipeline->throttle_count).text,
                     text_plural(pipeline->throttle_count));
}

void pipeline_settle(struct pipeline *pipeline)
{
    // An exit may have been among the lost records, or have come after leaving the cgroup.
    if (!pipeline->tasks.self.import && (pipeline->lost_count || pipeline->options.is_cpu_wide))
        settling_end_vanished(&pipeline->tasks);
    count_waits(pipeline, false);
    prepare_for_writing(pipeline);
    reclaim_idle_roots(&pipeline->tasks);
}

void pipeline_end_period(struct pipeline *pipeline)
{
    stacks_retry(&pipeline->stacks, UINT64_MAX);
    pipeline_settle(pipeline);
    vec_each (process, &pipeline->tasks.processes)
        settling_conclude(&pipeline->tasks, *process);
}

void pipeline_finish(struct pipeline *pipeline)
{
    count_waits(pipeline, true);
    probes_stop(&pipeline->probes);
    pipeline->tasks.horizon = UINT64_MAX;
    vec_each (process, &pipeline->tasks.processes) {
        if ((*process)->has_ended)
            continue;
        bool lives_on = procfs_is_running(target_directory(&(*process)->target));
        tasks_end(&pipeline->tasks, *process, lives_on ? ENDS_WITH_RECORDING : ENDS_BY_EXIT);
        if (lives_on)
            set_up_leave_running(&pipeline->tasks.set_up, *process, pipeline->profile);
    }
    named_files_report_unused(&pipeline->tasks.named_files, pipeline->profile);
    prepare_for_writing(pipeline);
}

void pipeline_add_native_details(struct pipeline *pipeline)
{
    native_details_add(pipeline->profile, &pipeline->tasks.binaries, &pipeline->tasks.sources,
                       &pipeline->stacks.samples_by_stack, &pipeline->options.details);
    report_shortages(pipeline);
}

void pipeline_abandon(struct pipeline *pipeline)
{
    struct tasks *tasks = &pipeline->tasks;
    probes_deinit(&pipeline->probes);
    vec_each (item, &tasks->processes) {
        struct process *process = *item;
        process_stop_vms(process);
        process->has_ended = true;
        set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_TMP);
        set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_WORKING_DIRECTORY);
    }
    // Nothing says what the command has started since.
    tasks->set_up.is_outlived = tasks->process_count;
    set_up_deinit(&tasks->set_up);
}
