#include "profile/renames.h"

// What one frame meant over time, in order.
typedef VEC(struct profile_rename) meanings;

struct renamer {
    struct profile *profile;
    meanings *by_frame;
    bool *varies; // by stack: whether what it means depends on the time
    VEC(uint32_t) path;
};

static void collect(struct renamer *renamer)
{
    profile_each (rename, &renamer->profile->renames) {
        meanings *list = &renamer->by_frame[rename->frame];
        while (list->count && vec_last(list)->since >= rename->since)
            list->count--;
        vec_push(list, *rename);
    }
}

// Nearly every renamed frame has one meaning for all time, which its stacks can simply take.
static void rename_constant_frames(struct renamer *renamer)
{
    struct profile *profile = renamer->profile;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        struct profile_stack *stack = &profile->stacks.items[id];
        const meanings *list = &renamer->by_frame[stack->frame];
        bool is_constant = !list->count || (list->count == 1 && list->items[0].since == 0);
        renamer->varies[id] = !is_constant || renamer->varies[stack->caller];
        if (list->count && !renamer->varies[id])
            stack->frame = list->items[0].replacement;
    }
}

static uint32_t stack_at(struct renamer *renamer, uint32_t stack, uint64_t time)
{
    struct profile *profile = renamer->profile;
    renamer->path.count = 0;
    for (; renamer->varies[stack]; stack = profile->stacks.items[stack].caller)
        vec_push(&renamer->path, profile->stacks.items[stack].frame);
    while (renamer->path.count) {
        uint32_t frame = renamer->path.items[--renamer->path.count];
        const meanings *list = &renamer->by_frame[frame];
        size_t count = vec_count_up_to(list, since, time);
        stack = profile_stack(profile, stack, count ? list->items[count - 1].replacement : frame);
    }
    return stack;
}

void renames_apply(struct profile *profile)
{
    if (profile->renames.count <= 1)
        return;
    struct renamer renamer = {
        .profile = profile,
        .by_frame = memory_zeroed(profile->frames.count, sizeof *renamer.by_frame),
        .varies = memory_zeroed(profile->stacks.count, sizeof *renamer.varies),
    };
    collect(&renamer);
    rename_constant_frames(&renamer);
    profile_each (sample, &profile->samples)
        sample->stack = stack_at(&renamer, sample->stack, sample->time);
    for (size_t frame = 0; frame < profile->frames.count; frame++)
        vec_deinit(&renamer.by_frame[frame]);
    profile->renames.count = 1;
    vec_deinit(&renamer.path);
    free(renamer.varies);
    free(renamer.by_frame);
}
