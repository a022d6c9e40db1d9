#include "stackwalk/last_stack.h"

#include "base/clock.h"

#define GENERATED_FRAME_LIFETIME (50 * MILLISECOND)

void last_stack_deinit(struct last_stack *last)
{
    vec_deinit(&last->frames);
    buffer_deinit(&last->words);
}

void last_stack_compare(struct last_stack *last, const struct process *process, struct span words,
                        uint64_t time)
{
    uint64_t knowledge = process->mappings.version;
    for (const struct timeline *timeline = process->feed.code; timeline;
         timeline = timeline->parent)
        knowledge += timeline->all.count;
    size_t most = knowledge == last->knowledge ? MIN(words.size, last->words.count) : 0, shared = 0;
    while (shared + sizeof(uint64_t) <= most &&
           memcmp(words.data + words.size - shared - sizeof(uint64_t),
                  last->words.items + last->words.count - shared - sizeof(uint64_t),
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

// A late announcement renames a frame only for the times at which it is known to have been used.
static uint64_t hold(struct site *site, uint64_t time)
{
    if (!site || site->has_symbol)
        return UINT64_MAX;
    uint64_t until = MIN(MIN(site->examine_again_at, site->function_holds_until),
                         time + GENERATED_FRAME_LIFETIME);
    if (site->uses.count && until)
        vec_last(&site->uses)->last_time = MAX(vec_last(&site->uses)->last_time, until - 1);
    return until;
}

uint32_t last_stack_intern(struct last_stack *last, struct profile *profile, size_t depth,
                           uint32_t caller, uint32_t frame, const struct walked_frame *walked,
                           uint64_t time)
{
    if (depth > last->frames.count)
        return profile_stack(profile, caller, frame);
    if (depth == last->frames.count || last->frames.items[depth].frame != frame) {
        uint32_t stack = profile_stack(profile, caller, frame);
        last->frames.count = depth;
        if (!vec_push(&last->frames, (struct last_frame){.frame = frame, .stack = stack}))
            return stack;
    }
    struct last_frame *kept = &last->frames.items[depth];
    if (walked->bytes_left) {
        struct site *site = CONTAINER_OF(walked->site, struct site, base);
        uint64_t until = hold(site, time);
        kept->site = site;
        kept->bytes_left = walked->bytes_left;
        kept->holds_until = depth ? MIN(until, kept[-1].holds_until) : until;
    }
    return kept->stack;
}

void last_stack_keep(struct last_stack *last, struct span words, bool is_complete)
{
    last->words.count = 0;
    if (is_complete)
        buffer_append(&last->words, words.data, words.size);
}
