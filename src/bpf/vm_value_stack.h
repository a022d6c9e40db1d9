// This header walks a VM whose frames lie among the values of a coroutine. A frame is known by its
// first value, below which are its function and a link to its caller. No variable leads to such a
// VM's state, but each evaluator's native frame names its coroutine, which points back to it.
//
// Here the state stands for a thread. `frames.innermost` leads from it to the running coroutine,
// and the next word is the frame of the generated code that is running, or 0. One runtime has this
// shape, so the other offsets are constants.
#pragma once

#include "bpf/vm_walk_state.h"

enum {
    COROUTINE_STATE = 16,
    COROUTINE_FRAME = 32,
    COROUTINE_END = 48,
    COROUTINE_START = 56,
    COROUTINE_EVALUATOR = 80,

    EVALUATOR_COROUTINE = 16,
    EVALUATOR_POSITION = 24,
    EVALUATOR_PREVIOUS = 32,
    EVALUATOR_SIZE = 80,

    // The lowest bits of a link. With none set, it is the caller's position, and else a distance.
    LINK_KIND = 3,
    LINK_TO_NATIVE = 1,
    LINK_WHOLE_KIND = 7,
    LINK_TO_CONTINUATION = 2,
    LINK_TO_ARGUMENTS = 3,

    VALUE_TAG_SHIFT = 47,
    FUNCTION_TAG = 0x1fff7,
    FRAME_HEAD = 16,

    SEARCHED_BYTES = 4096,
    NATIVE_STACK_BITS = 23,
    SEARCH_INTERVAL = 16, // in samples, for a thread where searches keep failing
    MOST_NESTED_EVALUATORS = 4,
};

BPF_INLINE uint64_t vm_values_evaluator(uint64_t coroutine)
{
    return vm_stack_word(coroutine, COROUTINE_EVALUATOR) & ~UINT64_C(3);
}

BPF_INLINE bool vm_values_are_running(const struct vm_stack_layout *layout,
                                      const struct vm_stack_walk *walk, uint64_t state)
{
    uint64_t evaluator = vm_values_evaluator(vm_stack_follow(&layout->frames.innermost, state));
    return evaluator && !((evaluator - walk->sp) >> NATIVE_STACK_BITS);
}

// Returns whether the state has to be searched for. `first_group` counts the searches that failed.
BPF_INLINE bool vm_values_recall(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    walk->thread =
        (struct known_thread){.key = walk->process << 40 ^ walk->sp >> NATIVE_STACK_BITS};
    struct known_thread *known = vm_stack_known_thread(walk);
    if (known->key != walk->thread.key)
        *known = walk->thread;
    if (vm_values_are_running(layout, walk, known->address)) {
        walk->thread = *known;
        return false;
    }
    walk->candidate = walk->sp;
    uint64_t failures = known->first_group++;
    return failures < SEARCH_INTERVAL || failures % SEARCH_INTERVAL == 0;
}

// Looks at one more word of the native stack. False when the search is over.
BPF_INLINE bool vm_values_search(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    uint64_t evaluator = walk->candidate, coroutine = vm_stack_word(evaluator, EVALUATOR_COROUTINE);
    walk->candidate += sizeof(uint64_t);
    if (coroutine % sizeof(uint64_t) || coroutine >> VALUE_TAG_SHIFT || coroutine <= UINT16_MAX ||
        vm_values_evaluator(coroutine) != evaluator)
        return walk->candidate - walk->sp < SEARCHED_BYTES;
    uint64_t state = vm_stack_word(coroutine, COROUTINE_STATE);
    if (vm_values_are_running(layout, walk, state)) {
        walk->thread.address = state;
        *vm_stack_known_thread(walk) = walk->thread;
    }
    return false;
}

// Goes on from the frame that a coroutine saved when it last called native code.
BPF_INLINE void vm_values_enter(struct vm_stack_walk *walk, uint64_t coroutine)
{
    walk->coroutine = coroutine;
    walk->last = vm_stack_word(coroutine, COROUTINE_START) + FRAME_HEAD;
    walk->frame = vm_stack_word(coroutine, COROUTINE_FRAME);
    walk->position = vm_stack_word(vm_values_evaluator(coroutine), EVALUATOR_POSITION);
}

// The interpreter has its frame in a register, and moves it to a spare one to call simple helpers.
BPF_INLINE void vm_values_rewind(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    uint64_t coroutine = vm_stack_follow(&layout->frames.innermost, walk->thread.address);
    vm_values_enter(walk, coroutine);
    if (!coroutine)
        return;
    uint64_t size = vm_stack_word(coroutine, COROUTINE_END) - walk->last;
    uint64_t own = walk->registers[VM_FRAME_REGISTER];
    uint64_t spare = walk->registers[VM_SPARE_FRAME_REGISTER];
    uint64_t compiled = vm_stack_word(walk->thread.address, layout->frames.innermost.offsets[0] +
                                                                (int64_t)sizeof(uint64_t));
    if (compiled)
        walk->frame = compiled;
    else if (vm_values_evaluator(coroutine) - walk->sp <= sizeof(uint64_t) &&
             own - walk->last < size)
        walk->frame = own;
    else if (spare - walk->last < size &&
             vm_stack_word(spare, -FRAME_HEAD) >> VALUE_TAG_SHIFT == FUNCTION_TAG)
        walk->frame = spare;
    if (walk->frame == walk->last)
        walk->frame = 0;
}

// If the interpreter itself resumed the coroutine, its frame lies just above the outermost of that.
BPF_INLINE void vm_values_leave_coroutine(struct vm_stack_walk *walk)
{
    uint64_t evaluator = vm_values_evaluator(walk->coroutine);
    for (int i = 0; i < MOST_NESTED_EVALUATORS; i++) {
        uint64_t previous = vm_stack_word(evaluator, EVALUATOR_PREVIOUS) & ~UINT64_C(3);
        if (!previous)
            break;
        evaluator = previous;
    }
    uint64_t resumer = vm_stack_word(evaluator, EVALUATOR_SIZE + EVALUATOR_COROUTINE);
    walk->frame = 0;
    if (vm_values_evaluator(resumer) == evaluator + EVALUATOR_SIZE)
        vm_values_enter(walk, resumer);
}

// A function that is returning has put its result in its own place, and is left out.
BPF_INLINE bool vm_values_step(struct vm_stack_walk *walk)
{
    enum { CONTINUATION, FUNCTION, LINK, WORDS };
    const uint64_t size = WORDS * sizeof(uint64_t), *words = walk->block;
    uint64_t frame = walk->frame;
    if (frame <= walk->last || !vm_stack_read_block(walk, frame - size, size))
        return false;
    if ((words[LINK] & LINK_WHOLE_KIND) == LINK_TO_ARGUMENTS) {
        frame -= words[LINK] - LINK_TO_ARGUMENTS;
        if (!vm_stack_read_block(walk, frame - size, size))
            return false;
    }
    uint64_t link = words[LINK], kind = link & LINK_WHOLE_KIND, distance = link - kind;
    walk->values[VM_FUNCTION] = words[FUNCTION] >> VALUE_TAG_SHIFT == FUNCTION_TAG
                                    ? words[FUNCTION] & ((UINT64_C(1) << VALUE_TAG_SHIFT) - 1)
                                    : 0;
    walk->values[VM_POSITION] = walk->position;
    walk->values[VM_DETAILS] =
        (link & LINK_KIND) == LINK_TO_NATIVE ? (uint64_t)VM_WAS_CALLED_NATIVELY << 32 : 0;
    walk->position = kind == LINK_TO_CONTINUATION ? words[CONTINUATION] : 0;
    if (!(link & LINK_KIND)) {
        // The second byte of the call instruction says where the caller put the function.
        uint64_t call = vm_stack_word(link, -(int64_t)sizeof(uint32_t));
        distance = call ? FRAME_HEAD + (call >> 8 & UINT8_MAX) * sizeof(uint64_t) : 0;
        walk->position = link;
    }
    if (!distance || distance > frame - walk->last)
        return false;
    walk->frame = frame - distance;
    if (walk->frame == walk->last)
        vm_values_leave_coroutine(walk);
    return true;
}
