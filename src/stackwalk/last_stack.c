#include "stackwalk/last_stack.h"

#include "base/clock.h"

#define GENERATED_FRAME_LIFETIME (50 * MILLISECOND)

void last_stack_deinit(struct last_stack *last)
{
    vec_deinit(&last->rows);
    vec_deinit(&last->frames);
    buffer_deinit(&last->bytes);
}

void last_stack_compare(struct last_stack *last, const struct process *process,
                        struct span bpf_frames, uint64_t time)
{
    uint64_t knowledge = process->mappings.version;
    for (const struct timeline *timeline = process->feed.code; timeline;
         timeline = timeline->parent)
        knowledge += timeline->all.count;
    vec_each (vm, &process->vms) {
        if (vm->runtime->reader->count_changes)
            knowledge += vm->runtime->reader->count_changes(vm->state, time);
    }
    size_t most = knowledge == last->knowledge ? MIN(bpf_frames.size, last->bytes.count) : 0,
           shared = 0;
    while (shared + sizeof(uint64_t) <= most &&
           memcmp(bpf_frames.data + bpf_frames.size - shared - sizeof(uint64_t),
                  last->bytes.items + last->bytes.count - shared - sizeof(uint64_t),
                  sizeof(uint64_t)) == 0)
        shared += sizeof(uint64_t);
    last->knowledge = knowledge;
    last->time = time;
    last->shared_bytes = shared;
}

size_t last_stack_find_shared(const struct last_stack *last, size_t bytes_left,
                              const struct site *site)
{
    size_t count = bytes_left <= last->shared_bytes
                       ? vec_count_up_to(&last->frames, bytes_left, bytes_left)
                       : 0;
    const struct last_frame *frame = count ? &last->frames.items[count - 1] : NULL;
    return frame && frame->bytes_left == bytes_left && frame->site == site &&
                   last->time < frame->holds_until
               ? count
               : 0;
}

size_t last_stack_rewind(struct last_stack *last, size_t shared_count)
{
    last->frames.count = shared_count;
    return shared_count ? vec_last(&last->frames)->row_count : 0;
}

uint32_t last_stack_intern(struct last_stack *last, struct profile *profile, size_t depth,
                           uint32_t frame)
{
    if (depth == last->rows.count || last->rows.items[depth].frame != frame) {
        uint32_t caller = depth ? last->rows.items[depth - 1].stack : 0;
        last->rows.count = depth;
        vec_push(&last->rows, (struct last_row){frame, profile_stack(profile, caller, frame)});
    }
    return last->rows.items[depth].stack;
}

// A late announcement renames a frame only for the times at which it is known to have been used.
static uint64_t hold(const struct walked_frame *walked, uint64_t time)
{
    struct site *site = site_of(walked->site);
    uint64_t until = time + GENERATED_FRAME_LIFETIME;
    if (site->is_in_doubt)
        return 0;
    if (site->has_symbol)
        return walked->vm_frame_count ? until : UINT64_MAX;
    until = MIN(MIN(site->examine_again_at, site->function_holds_until), until);
    if (site->uses.count && until)
        vec_last(&site->uses)->last_time = MAX(vec_last(&site->uses)->last_time, until - 1);
    return until;
}

void last_stack_add_frame(struct last_stack *last, const struct walked_frame *walked,
                          size_t row_count)
{
    uint64_t until = hold(walked, last->time);
    if (last->frames.count)
        until = MIN(until, vec_last(&last->frames)->holds_until);
    vec_push(&last->frames,
             (struct last_frame){site_of(walked->site), walked->bytes_left, row_count, until});
}

void last_stack_keep(struct last_stack *last, struct span bpf_frames)
{
    last->bytes.count = 0;
    buffer_append(&last->bytes, bpf_frames.data, bpf_frames.size);
}
