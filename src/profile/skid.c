#include "profile/skid.h"

#include "arch/predecessors.h"
#include "arch/table.h"
#include "base/parallel.h"

// Many codes of a file may share the same bytes, so its size does not bound the work.
enum { MOST_EXAMINED_BYTES = 256 << 20 };

// How a frame's address came to be recorded.
enum {
    BY_INTERRUPT = 1,
    BY_KERNEL_ENTRY = 2, // a system call or a fault, or an interrupt that was itself sampled
    BY_PRECISE_EVENT = 4,
};

struct corrector {
    struct profile *profile;
    const struct arch *arch;
    bool *skids;   // by event
    uint8_t *uses; // by frame
    struct sampled_code *codes;
    predecessor_list *predecessors; // by code
};

static char *fact_key(const struct profile *profile, const struct profile_event *event)
{
    return memory_format(FACT_SKID_PREFIX "%.*s", SPAN_ARGS(profile_text(profile, event->name)));
}

void skid_note_event(struct profile *profile, const struct profile_event *event)
{
    AUTO_FREE char *key = fact_key(profile, event);
    profile_set_fact(profile, key, 1, "");
}

static bool find_skidding_events(const struct profile *profile, bool *skids)
{
    bool has_any = false;
    profile_each (event, &profile->events) {
        AUTO_FREE char *key = fact_key(profile, event);
        has_any |= skids[event - profile->events.items] = profile_fact(profile, key)->number;
    }
    return has_any;
}

static uint8_t use_by(const struct corrector *corrector, const struct profile_sample *sample)
{
    if (sample->state == SAMPLE_OFF_CPU)
        return BY_KERNEL_ENTRY;
    return corrector->skids[sample->event] ? BY_INTERRUPT : BY_PRECISE_EVENT;
}

static void find_uses(struct corrector *corrector)
{
    const struct profile *profile = corrector->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    profile_each (stack, &profile->stacks)
        corrector->uses[stacks[stack->caller].frame] |= BY_KERNEL_ENTRY;
    profile_each (sample, &profile->samples)
        corrector->uses[stacks[sample->stack].frame] |= use_by(corrector, sample);
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        if (frame->flags & FRAME_IS_RETURN_ADDRESS || frame->offset > UINT32_MAX)
            corrector->uses[id] = 0;
        if (corrector->uses[id])
            vec_push(&corrector->codes[frame->code].offsets, (uint32_t)frame->offset);
    }
}

static int by_offset(const void *left, const void *right)
{
    const struct predecessor *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

static void examine_code(void *context, size_t id)
{
    struct corrector *corrector = context;
    if (corrector->codes[id].bytes.size)
        predecessors_find(corrector->arch, &corrector->codes[id], &corrector->predecessors[id]);
}

static void find_predecessors(struct corrector *corrector)
{
    const struct profile *profile = corrector->profile;
    profile_each (listing, &profile->listings)
        corrector->codes[listing->code].bytes = profile_text(profile, listing->bytes);
    profile_each (row, &profile->predecessors)
        vec_push(&corrector->predecessors[row->code],
                 (struct predecessor){row->offset, row->from, row->is_system_call});
    size_t examined = 0;
    for (size_t id = 1; id < profile->codes.count; id++) {
        struct sampled_code *code = &corrector->codes[id];
        vec_sort(&corrector->predecessors[id], by_offset);
        if (!code->offsets.count || examined > MOST_EXAMINED_BYTES)
            code->bytes.size = 0;
        code->address = profile->codes.items[id].address;
        code->is_fragment = profile->codes.items[id].kind == CODE_UNKNOWN;
        examined += MIN(code->bytes.size, LARGEST_EXAMINED_CODE);
    }
    if (corrector->arch)
        parallel_each(profile->codes.count, examine_code, corrector);
}

// Returns the frame that interrupts should have instead, or 0.
static uint32_t shift_frame(struct corrector *corrector, size_t id)
{
    struct profile *profile = corrector->profile;
    struct profile_frame frame = profile->frames.items[id];
    const predecessor_list *list = &corrector->predecessors[frame.code];
    uint8_t uses = corrector->uses[id];
    size_t count = uses ? vec_count_up_to(list, offset, frame.offset) : 0;
    const struct predecessor *found = count ? &list->items[count - 1] : NULL;
    if (!found || found->offset != frame.offset || MAX(found->offset, found->from) > INT32_MAX)
        return 0;
    frame.blame_shift = (int32_t)found->from - (int32_t)found->offset;
    if (uses == BY_INTERRUPT || (found->is_system_call && !(uses & BY_PRECISE_EVENT))) {
        profile->frames.items[id] = frame;
        return 0;
    }
    return uses & BY_INTERRUPT ? profile_append(&profile->frames, frame) : 0;
}

static void shift_frames(struct corrector *corrector)
{
    struct profile *profile = corrector->profile;
    size_t count = profile->frames.count;
    AUTO_FREE uint32_t *twins = memory_zeroed(count, sizeof *twins);
    for (size_t id = 1; id < count; id++)
        twins[id] = shift_frame(corrector, id);
    profile_each (sample, &profile->samples) {
        struct profile_stack stack = profile->stacks.items[sample->stack];
        if (twins[stack.frame] && use_by(corrector, sample) == BY_INTERRUPT)
            sample->stack = profile_stack(profile, stack.caller, twins[stack.frame]);
    }
}

void skid_correct(struct profile *profile)
{
    AUTO_FREE bool *skids = memory_zeroed(profile->events.count, sizeof *skids);
    if (!find_skidding_events(profile, skids))
        return;
    AUTO_FREE uint8_t *uses = memory_zeroed(profile->frames.count, sizeof *uses);
    AUTO_FREE struct sampled_code *codes = memory_zeroed(profile->codes.count, sizeof *codes);
    AUTO_FREE predecessor_list *predecessors =
        memory_zeroed(profile->codes.count, sizeof *predecessors);
    const struct arch *arch =
        arch_named(profile_text(profile, profile_fact(profile, FACT_ARCH)->text));
    struct corrector corrector = {profile, arch, skids, uses, codes, predecessors};
    find_uses(&corrector);
    find_predecessors(&corrector);
    shift_frames(&corrector);
    for (size_t id = 0; id < profile->codes.count; id++) {
        vec_deinit(&codes[id].offsets);
        vec_deinit(&predecessors[id]);
    }
}
