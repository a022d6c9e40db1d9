#include "pipeline/rotation.h"

#include "base/clock.h"
#include "formats/proc_maps.h"
#include "pipeline/reclaim.h"

#include <malloc.h>

// A thread's wait may be unwound as of its start, and a dump may lag behind its map.
#define REMEMBERED_TIME SECOND

static bool is_mapped(const void *context, uint64_t address)
{
    return mappings_find(context, address);
}

// No event tells of an unmapping. Code may be writable for the moment, so any memory will do.
static bool read_memory_ranges(struct process *process, struct mappings *ranges)
{
    AUTO_BUFFER maps = {0};
    process_handle_read_maps(&process->handle, &maps);
    for (struct cursor lines = cursor_over(buffer_span(&maps)); cursor_left(&lines);) {
        struct event_mapping mapping;
        proc_maps_parse_executable(cursor_until(&lines, '\n'), &mapping);
        mappings_add(ranges,
                     (struct mapping){.start = mapping.start, .end = mapping.start + mapping.size});
    }
    return ranges->sorted.count;
}

static void forget_unmapped(struct mappings *mappings, const struct mappings *now)
{
    size_t kept = 0;
    vec_each (mapping, &mappings->sorted) {
        size_t before_end = vec_count_up_to(&now->sorted, start, mapping->end - 1);
        if (before_end && now->sorted.items[before_end - 1].end > mapping->start)
            mappings->sorted.items[kept++] = *mapping;
    }
    mappings->version += kept != mappings->sorted.count;
    mappings->sorted.count = kept;
}

static void keep_announced_items(struct jit_source *source, const struct timeline *timeline)
{
    CLEANUP(map_deinit) struct map items = {0};
    for (size_t index = 0; index < timeline->all.count; index++) {
        struct announcement code = timeline_get(timeline, index);
        if (code.source == source)
            map_set(&items, code.item, 1);
    }
    source->kind->keep_only(source, &items);
}

static void forget_old_code(struct pipeline *pipeline, struct process *process)
{
    struct jit_feed *feed = &process->feed;
    CLEANUP(mappings_deinit) struct mappings now = {0};
    // A forked child may still run what its parent has replaced. Waiting for the timeline to double
    // keeps the work in proportion to its growth.
    if (process->has_ended || feed->children.count || feed->code != &feed->timeline ||
        feed->timeline.all.count <= 2 * feed->remembered_count ||
        !read_memory_ranges(process, &now))
        return;
    stacks_update_bpf(&pipeline->stacks, process);
    forget_unmapped(&process->mappings, &now);
    timeline_forget(&feed->timeline, pipeline->tasks.horizon - REMEMBERED_TIME, is_mapped, &now);
    feed->remembered_count = feed->timeline.all.count;
    struct process_sites *sites = stacks_sites_of(&pipeline->stacks, process);
    if (sites)
        sites->announcements_sent = feed->timeline.all.count;
    vec_each (source, &feed->sources) {
        // Another process may have been given some of a linker's functions.
        bool is_shared = (*source)->kind == &jitdump_source_kind && (*source)->user_count > 1;
        if ((*source)->kind->keep_only && !is_shared)
            keep_announced_items(*source, &feed->timeline);
    }
}

void rotation_forget_code(struct pipeline *pipeline)
{
    map_each (slot, &pipeline->tasks.threads) {
        struct thread *thread = slot->pointer;
        last_stack_deinit(&thread->stacks.last);
        thread->stacks.last_row = (struct profile_sample){0};
        thread->wait.stack = 0;
    }
    last_stack_deinit(&pipeline->untracked.stacks.last);
    stacks_forget_sites(&pipeline->stacks);
    vec_each (process, &pipeline->tasks.processes)
        process_forget_functions(*process);
    vec_each (process, &pipeline->tasks.processes)
        forget_old_code(pipeline, *process);
}

static void carry_tasks_over(struct tasks *tasks, const struct profile *old)
{
    struct profile *profile = tasks->profile;
    vec_each (process, &tasks->processes) {
        struct profile_process row = old->processes.items[(*process)->row];
        row.name = profile_string(profile, profile_text(old, row.name));
        (*process)->row = profile_append(&profile->processes, row);
    }
    map_each (slot, &tasks->threads) {
        struct thread *thread = slot->pointer;
        struct profile_thread row = old->threads.items[thread->row];
        row.process = thread->process->row;
        row.name = profile_string(profile, profile_text(old, row.name));
        thread->row = profile_append(&profile->threads, row);
        vec_each (waiting, &thread->stacks.awaiting_chain)
            waiting->row.thread = thread->row;
    }
    map_deinit(&tasks->sources.seen);
    reclaim_mark_used_binaries(tasks);
    binaries_start_over(&tasks->binaries, old, &tasks->stacks->bpf);
}

void rotation_start_over(struct pipeline *pipeline)
{
    struct profile next;
    profile_init(&next);
    struct profile old = *pipeline->profile;
    *pipeline->profile = next;
    carry_tasks_over(&pipeline->tasks, &old);
    profile_deinit(&old);

    struct stacks *stacks = &pipeline->stacks;
    stacks_start_over(stacks);
    probes_start_over(&pipeline->probes);
    pipeline->throttle_count = 0;
    pipeline->shortages_before = memory_shortage_count();
    pipeline->lost_before = pipeline->lost_count;
    untracked_tasks_deinit(&pipeline->untracked, stacks);
    pipeline->untracked.nameless_row = 0;
    pipeline->untracked.foreign_count = 0;
    malloc_trim(0);
}
