#include "views/annotation_counts.h"

struct counter {
    struct annotation *annotation;
    struct version **versions; // by code
    const struct trace *trace;
    struct interner calls; // each is an instruction and one of its callees
    struct map places;     // by call: in its piece's list, from 1
    // The last trace that was counted: by the address of a version or a piece, and by call.
    struct map last_traces, last_calls;
};

bool annotation_covers(const struct annotation *annotation, uint32_t code, uint32_t location)
{
    const struct profile *profile = annotation->selection->profile;
    uint32_t function = annotation->matches.items->function;
    for (uint32_t id = location; id; id = profile->locations.items[id].caller) {
        if (profile->locations.items[id].function == function)
            return true;
    }
    return profile->codes.items[code].function == function;
}

static bool is_first_pass(struct counter *counter, struct map *last, uint64_t key)
{
    bool is_first = map_get(last, key) != (uintptr_t)counter->trace;
    map_set(last, key, (uintptr_t)counter->trace);
    return is_first;
}

static struct annotated_piece *piece_at(const struct version *version, uint64_t offset)
{
    size_t count =
        offset <= UINT32_MAX ? vec_count_up_to(&version->pieces, piece.offset, offset) : 0;
    return count ? &version->pieces.items[count - 1] : NULL;
}

static void count_leaf(struct counter *counter, struct version *version,
                       const struct profile_frame *frame)
{
    const struct selection *selection = counter->annotation->selection;
    const struct profile_location *location = &selection->profile->locations.items[frame->location];
    struct amount amount = counter->trace->amount;
    uint32_t function = location->caller && !selection->folds_inlines
                            ? location->function
                            : selection->profile->codes.items[frame->code].function;
    amount_add(&counter->annotation->self, amount);
    amount_add(&version->self, amount);
    if (annotation_covers(counter->annotation, frame->code, frame->location))
        amount_add(&version->within, amount);
    if (function == counter->annotation->matches.items->function)
        amount_add(&version->own, amount);
    struct annotated_piece *blamed = piece_at(version, frame_blamed_offset(frame));
    struct annotated_piece *sampled =
        frame->blame_shift ? piece_at(version, frame->offset) : blamed;
    if (blamed)
        amount_add(&blamed->self, amount);
    if (sampled)
        sampled->address_samples += amount.samples;
}

static void count_call(struct counter *counter, struct version *version,
                       const struct profile_frame *frame, uint32_t callee)
{
    struct annotated_piece *piece = piece_at(version, frame_blamed_offset(frame));
    if (!piece)
        return;
    if (is_first_pass(counter, &counter->last_traces, (uintptr_t)piece))
        amount_add(&piece->callees, counter->trace->amount);
    const uint32_t call[] = {frame->code, piece->piece.offset, callee};
    uint32_t id = interner_add(&counter->calls, (struct span){(const char *)call, sizeof call});
    if (!map_get(&counter->places, id)) {
        vec_push(&piece->called, (struct callee){.function = callee});
        map_set(&counter->places, id, piece->called.count);
    }
    if (is_first_pass(counter, &counter->last_calls, id))
        amount_add(&piece->called.items[map_get(&counter->places, id) - 1].amount,
                   counter->trace->amount);
}

static void count_trace(struct counter *counter)
{
    const struct profile *profile = counter->annotation->selection->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    for (uint32_t stack = counter->trace->stack, inner = 0; stack;
         inner = stack, stack = stacks[stack].caller) {
        const struct profile_frame *frame = &profile->frames.items[stacks[stack].frame];
        struct version *version = counter->versions[frame->code];
        if (!version)
            continue;
        if (is_first_pass(counter, &counter->last_traces, (uintptr_t)version))
            amount_add(&version->total, counter->trace->amount);
        if (inner)
            count_call(counter, version, frame, profile_code_of(profile, inner)->function);
        else
            count_leaf(counter, version, frame);
    }
}

static int hottest_first(const void *left, const void *right)
{
    const struct callee *a = left, *b = right;
    return a->amount.weight != b->amount.weight ? COMPARE(b->amount.weight, a->amount.weight)
                                                : COMPARE(a->function, b->function);
}

void annotation_count_samples(struct annotation *annotation)
{
    const struct selection *selection = annotation->selection;
    AUTO_FREE struct version **versions =
        memory_zeroed(selection->profile->codes.count, sizeof(struct version *));
    vec_each (version, &annotation->versions)
        versions[version->code] = version;
    struct counter counter = {.annotation = annotation, .versions = versions};
    vec_each (trace, &selection->traces) {
        counter.trace = trace;
        count_trace(&counter);
    }
    vec_each (version, &annotation->versions) {
        vec_each (piece, &version->pieces)
            vec_sort(&piece->called, hottest_first);
    }
    interner_deinit(&counter.calls);
    map_deinit(&counter.places);
    map_deinit(&counter.last_calls);
    map_deinit(&counter.last_traces);
}
