#include "pipeline/reclaim.h"

#include "base/clock.h"
#include "capture/descriptors.h"
#include "pipeline/settling.h"

#include <inttypes.h>

// A command's root must last until its sources are read, just after its end.
#define ROOT_GRACE (2 * SECOND)
#define RETRY_INTERVAL (50 * MILLISECOND)
#define DESCRIPTOR_FIX                                                                             \
    "Raise the hard limit with `ulimit -n` as root, or with LimitNOFILE in a service."

// No open fails while this many are free.
enum { FEWEST_SPARE = 8 };

void reclaim_mark_used_binaries(struct tasks *tasks)
{
    vec_each (binary, &tasks->binaries.all)
        (*binary)->is_in_use = false;
    vec_each (process, &tasks->processes) {
        vec_each (vm, &(*process)->vms)
            vm->binary->is_in_use = true;
        vec_each (mapping, &(*process)->mappings.sorted) {
            if (mapping->binary) {
                mapping->binary->is_in_use = true;
                binary_offer_root(mapping->binary, &(*process)->target);
            }
        }
    }
}

static void keep_used_roots(struct tasks *tasks, bool keeps_sources)
{
    CLEANUP(map_deinit) struct map used = {0};
    map_set(&used, (uint64_t)tasks->self.root_fd, 1);
    map_each (slot, &tasks->running)
        map_set(&used, (uint64_t)((struct process *)slot->pointer)->target.root_fd, 1);
    vec_each (binary, &tasks->binaries.all) {
        if (keeps_sources && binary_is_sampled(*binary))
            map_set(&used, (uint64_t)(*binary)->root_fd, 1);
    }
    uint64_t now = clock_now();
    vec_each (root, &tasks->roots.all)
        root->used_at = map_get(&used, (uint64_t)root->fd) ? now : root->used_at;
}

static void close_roots(struct tasks *tasks, uint64_t idle_since, bool keeps_sources)
{
    keep_used_roots(tasks, keeps_sources);
    CLEANUP(map_deinit) struct map idle = {0};
    vec_each (root, &tasks->roots.all) {
        if (root->used_at < idle_since)
            map_set(&idle, (uint64_t)root->fd, 1);
    }
    if (!idle.count)
        return;
    vec_each (process, &tasks->processes) {
        if (map_get(&idle, (uint64_t)(*process)->target.root_fd))
            (*process)->target.root_fd = -1;
    }
    vec_each (binary, &tasks->binaries.all) {
        if (map_get(&idle, (uint64_t)(*binary)->root_fd))
            binary_lose_root(*binary);
    }
    target_roots_close_idle(&tasks->roots, idle_since);
    // An open file would keep the container's file system busy as well.
    reclaim_mark_used_binaries(tasks);
    vec_each (binary, &tasks->binaries.all) {
        if ((*binary)->root_fd < 0 && !binary_is_sampled(*binary))
            binary_close_if_unused(*binary);
    }
}

void reclaim_idle_roots(struct tasks *tasks)
{
    uint64_t now = clock_now();
    close_roots(tasks, now - MIN(now, ROOT_GRACE), tasks->sources.embeds);
}

static void close_unsampled_binaries(struct tasks *tasks)
{
    reclaim_mark_used_binaries(tasks);
    vec_each (binary, &tasks->binaries.all) {
        if (!binary_is_sampled(*binary))
            binary_close_if_unused(*binary);
    }
}

static void close_all_idle_roots(struct tasks *tasks)
{
    close_roots(tasks, clock_now(), tasks->sources.embeds);
}

// Their names are in the profile by now. The oldest go first.
static void close_sampled_binaries(struct tasks *tasks)
{
    reclaim_mark_used_binaries(tasks);
    size_t closed = 0;
    vec_each (binary, &tasks->binaries.all) {
        if (closed < MOST_SPARE_DESCRIPTORS)
            closed += binary_close_if_unused(*binary);
    }
    size_t root_count = tasks->roots.all.count;
    close_roots(tasks, clock_now(), false);
    if (closed || tasks->roots.all.count < root_count)
        profile_warn(tasks->profile, "closed binaries",
                     "Some programs that had exited lack lines, source and machine code, because "
                     "jitscope could keep only %" PRIu64 " files open. " DESCRIPTOR_FIX,
                     descriptors_limit());
}

static void settle_ended_processes(struct tasks *tasks)
{
    stacks_retry(tasks->stacks, 0);
    settling_run(tasks);
}

static void close_handles(struct tasks *tasks)
{
    vec_each (process, &tasks->processes)
        process_handle_close(&(*process)->handle);
}

static void stop_waiting_for_names(struct tasks *tasks)
{
    if (settling_give_up_waiting(tasks))
        profile_warn(tasks->profile, "late names",
                     "Some forked processes may lack names that their parent had yet to write, "
                     "because jitscope could keep only %" PRIu64 " files open. " DESCRIPTOR_FIX,
                     descriptors_limit());
}

void reclaim_descriptors(struct tasks *tasks)
{
    // From the harmless to the costly.
    static void (*const remedies[])(struct tasks * tasks) = {
        settle_ended_processes, close_handles,          close_unsampled_binaries,
        close_all_idle_roots,   stop_waiting_for_names, close_sampled_binaries,
    };
    unsigned wanted = (unsigned)MIN(descriptors_limit() / 4, MOST_SPARE_DESCRIPTORS);
    if (descriptors_are_spare(MAX(wanted, FEWEST_SPARE)))
        return;
    if (!descriptors_are_spare(FEWEST_SPARE))
        profile_warn(tasks->profile, "descriptors",
                     "Names may be missing, because jitscope ran out of file descriptors: it may "
                     "keep only %" PRIu64 " files open. " DESCRIPTOR_FIX,
                     descriptors_limit());
    if (clock_now() < tasks->reclaim_failed_at + RETRY_INTERVAL)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(remedies); i++) {
        remedies[i](tasks);
        if (descriptors_are_spare(wanted))
            return;
    }
    tasks->reclaim_failed_at = clock_now();
}
