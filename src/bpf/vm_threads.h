// This header finds the sampled thread among those that a VM lists.
//
// A thread is known by its native stack. Some VMs note where that is. Others note a pthread_t,
// which is the address of a record at its top. So this needs neither thread-local storage nor pids.
#pragma once

#include "bpf/vm_walk_state.h"

enum {
    NEAR_STACK_TOP = 1 << 17, // less than any usual thread has for its stack
    LARGEST_THREAD_STACK = 1 << 28,
};

// Returns whether the thread has to be searched for.
BPF_INLINE bool vm_threads_recall(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    walk->group = vm_stack_word(walk->root, 0);
    walk->thread = (struct known_thread){walk->process << 40 ^ walk->sp >> 12, walk->group, 0, 0};
    const struct known_thread *known = vm_stack_known_thread(walk);
    if (known->key == walk->thread.key && known->first_group == walk->group &&
        vm_stack_follow(&layout->threads.stack_top, known->address) == known->stack_top)
        walk->frame = vm_stack_follow(&layout->frames.innermost, known->address);
    walk->distance = walk->frame ? known->stack_top - walk->sp : UINT64_MAX;
    if (walk->frame)
        walk->thread = *known;
    return !walk->frame;
}

BPF_INLINE void vm_threads_choose(const struct vm_stack_layout *layout, struct vm_stack_walk *walk,
                                  uint64_t address, uint64_t stack_top)
{
    walk->thread.address = address;
    walk->thread.stack_top = stack_top;
    walk->frame = vm_stack_follow(&layout->frames.innermost, address);
}

// These two look at one more thread, and return false when the search is over.
BPF_INLINE bool vm_threads_search_list(const struct vm_stack_layout *layout,
                                       struct vm_stack_walk *walk)
{
    uint64_t address = walk->candidate;
    if (!address) {
        if (!walk->group)
            return false;
        walk->candidate = vm_stack_word(walk->group, layout->threads.first);
        walk->group = vm_stack_word(walk->group, layout->threads.next_group);
        return true;
    }
    walk->candidate = vm_stack_word(address, layout->threads.next);
    uint64_t top = vm_stack_follow(&layout->threads.stack_top, address), distance = top - walk->sp;
    // The main thread's record is not on its stack, but that thread is the oldest.
    if (distance >= (walk->is_main_thread ? NEAR_STACK_TOP : LARGEST_THREAD_STACK)) {
        if (!walk->is_main_thread || walk->candidate || walk->group)
            return true;
        distance = LARGEST_THREAD_STACK;
    }
    if (distance < walk->distance || (distance == walk->distance && !walk->frame)) {
        walk->distance = distance;
        vm_threads_choose(layout, walk, address, top);
    }
    return true;
}

// One member of a circle is no thread but the list's head, which leads to no stack.
BPF_INLINE bool vm_threads_search_circle(const struct vm_stack_layout *layout,
                                         struct vm_stack_walk *walk)
{
    if (!walk->candidate)
        walk->candidate = walk->group = vm_stack_word(walk->group, layout->threads.first);
    uint64_t address = walk->candidate, top = vm_stack_follow(&layout->threads.stack_top, address);
    if (top - walk->sp < LARGEST_THREAD_STACK &&
        top - walk->sp < vm_stack_follow(&layout->threads.stack_size, address)) {
        vm_threads_choose(layout, walk, address, top);
        return false;
    }
    walk->candidate = vm_stack_word(address, layout->threads.next);
    return walk->candidate && walk->candidate != walk->group;
}

// A thread that the VM does not list yet finds the one whose stack lies above its own.
BPF_INLINE bool vm_threads_is_own(const struct vm_stack_layout *layout,
                                  const struct vm_stack_walk *walk)
{
    return layout->threads.shape != VM_LISTS_THREADS || walk->is_main_thread ||
           walk->distance < NEAR_STACK_TOP;
}

// With several groups, a thread may go from one to another at any time.
BPF_INLINE void vm_threads_remember(const struct vm_stack_layout *layout,
                                    struct vm_stack_walk *walk)
{
    if (walk->frame && vm_threads_is_own(layout, walk) &&
        (layout->threads.shape != VM_LISTS_THREADS ||
         !vm_stack_word(walk->thread.first_group, layout->threads.next_group)))
        *vm_stack_known_thread(walk) = walk->thread;
}
