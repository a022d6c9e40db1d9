// This header is the walk of a VM's own stack. It runs in the kernel at each sample, and in the
// recorder for a sample that the kernel could only copy. Its includer defines bpf_walk_read().
//
// A thread is known by its native stack. A C library keeps each thread's record at the top of that,
// and its address is the pthread_t. So the walk needs neither thread-local storage nor pids.
#pragma once

#include "bpf/tables.h"

enum {
    KNOWN_THREADS = 256,
    MOST_SEARCH_STEPS = 4096,
    NEAR_STACK_TOP = 1 << 17, // less than any usual thread has for its stack
    LARGEST_THREAD_STACK = 1 << 28,
};

struct known_thread {
    uint64_t key, first_group;
    uint64_t address, id;
};

struct vm_stack_walk {
    // Set these four before each walk. `process` is a number that no other process has.
    uint64_t root, sp, process;
    uint64_t is_main_thread;

    uint64_t group, candidate; // the search goes on from these
    struct known_thread thread;
    uint64_t distance; // from `sp` to its id
    uint64_t frame;    // the next to be read, or 0

    uint64_t values[VM_STACK_VALUES];
    uint64_t identified; // the last function, and its identity
    uint64_t identity;
    uint64_t block[VM_BLOCK_WORDS];
    struct known_thread known[KNOWN_THREADS];
};

static bool bpf_walk_read(void *to, uint32_t size, uint64_t address);

// 0 if it is unreadable.
BPF_INLINE uint64_t vm_stack_word(uint64_t base, uint16_t offset)
{
    uint64_t word = 0;
    return base && bpf_walk_read(&word, sizeof word, base + offset) ? word : 0;
}

BPF_INLINE uint64_t vm_stack_follow(const struct vm_path *path, uint64_t address)
{
    for (int i = 0; i < LONGEST_VM_PATH && i < path->length; i++)
        address = vm_stack_word(address, path->offsets[i]);
    return address;
}

BPF_INLINE struct known_thread *vm_stack_known_thread(struct vm_stack_walk *walk)
{
    return &walk->known[bpf_index(walk->thread.key * 0x9e3779b97f4a7c15 >> 40, KNOWN_THREADS)];
}

// Returns whether the thread has to be searched for.
BPF_INLINE bool vm_stack_begin(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    walk->identified = walk->candidate = walk->frame = walk->distance = 0;
    if (!layout->has_threads) {
        walk->thread.address = walk->root;
        walk->frame = vm_stack_follow(&layout->innermost_frame, walk->root);
        return false;
    }
    walk->group = vm_stack_word(walk->root, 0);
    walk->thread = (struct known_thread){walk->process << 40 ^ walk->sp >> 12, walk->group, 0, 0};
    const struct known_thread *known = vm_stack_known_thread(walk);
    if (known->key == walk->thread.key && known->first_group == walk->group &&
        vm_stack_word(known->address, layout->thread_id) == known->id)
        walk->frame = vm_stack_follow(&layout->innermost_frame, known->address);
    walk->distance = walk->frame ? known->id - walk->sp : UINT64_MAX;
    if (walk->frame)
        walk->thread = *known;
    return !walk->frame;
}

// Looks at one more thread. False when the search is over.
BPF_INLINE bool vm_stack_search(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    uint64_t address = walk->candidate;
    if (!address) {
        if (!walk->group)
            return false;
        walk->candidate = vm_stack_word(walk->group, layout->first_thread);
        walk->group = vm_stack_word(walk->group, layout->next_group);
        return true;
    }
    walk->candidate = vm_stack_word(address, layout->next_thread);
    uint64_t id = vm_stack_word(address, layout->thread_id), distance = id - walk->sp;
    // The main thread's record is not on its stack, but that thread is the oldest.
    if (distance >= (walk->is_main_thread ? NEAR_STACK_TOP : LARGEST_THREAD_STACK)) {
        if (!walk->is_main_thread || walk->candidate || walk->group)
            return true;
        distance = LARGEST_THREAD_STACK;
    }
    if (distance < walk->distance || (distance == walk->distance && !walk->frame)) {
        walk->distance = distance;
        walk->thread.address = address;
        walk->thread.id = id;
        walk->frame = vm_stack_follow(&layout->innermost_frame, address);
    }
    return true;
}

// A thread that the VM does not list yet finds the one whose stack lies above its own.
BPF_INLINE bool vm_stack_is_own(const struct vm_stack_walk *walk)
{
    return walk->is_main_thread || walk->distance < NEAR_STACK_TOP;
}

// With several groups, a thread may go from one to another at any time.
BPF_INLINE void vm_stack_end_search(const struct vm_stack_layout *layout,
                                    struct vm_stack_walk *walk)
{
    if (walk->frame && vm_stack_is_own(walk) &&
        !vm_stack_word(walk->thread.first_group, layout->next_group))
        *vm_stack_known_thread(walk) = walk->thread;
}

// The whole search, outside the kernel. Inside, the verifier needs a loop of its own kind.
BPF_INLINE void vm_stack_find_thread(const struct vm_stack_layout *layout,
                                     struct vm_stack_walk *walk)
{
    for (int step = 0; step < MOST_SEARCH_STEPS && vm_stack_search(layout, walk);)
        step++;
    vm_stack_end_search(layout, walk);
}

// False if it is unreadable.
BPF_INLINE bool vm_stack_read_block(struct vm_stack_walk *walk, uint64_t address, uint64_t size)
{
    __asm__("" : "+r"(size));
    return size <= sizeof walk->block && bpf_walk_read(walk->block, (uint32_t)size, address);
}

BPF_INLINE uint64_t vm_stack_field(const struct vm_stack_walk *walk, uint16_t offset)
{
    return walk->block[bpf_index(offset / sizeof(uint64_t), VM_BLOCK_WORDS)];
}

// Puts the next frame in `values`, without its function's identity. False if there is none.
BPF_INLINE bool vm_stack_step(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    if (!walk->frame || !vm_stack_read_block(walk, walk->frame, layout->frame_size))
        return false;
    // The lowest bits of a pointer may be tags.
    walk->values[VM_FUNCTION] = vm_stack_field(walk, layout->function) & ~UINT64_C(7);
    walk->values[VM_POSITION] = vm_stack_field(walk, layout->position);
    walk->values[VM_DETAILS] = vm_stack_field(walk, layout->flags) >> (layout->flags & 4) * 8 << 32;
    walk->frame = vm_stack_field(walk, layout->caller);
    return true;
}

BPF_INLINE uint32_t vm_stack_identify(const struct vm_stack_layout *layout,
                                      struct vm_stack_walk *walk, uint64_t function)
{
    if (function == walk->identified)
        return (uint32_t)walk->identity;
    uint32_t identity = 0;
    if (vm_stack_read_block(walk, function + layout->identity_offset,
                            layout->identity_words * sizeof(uint64_t))) {
        for (int i = 0; i < VM_BLOCK_WORDS && i < layout->identity_words; i++)
            identity = vm_identity_add(identity, walk->block[i]);
        if (layout->identity_path.length)
            identity = vm_identity_add(identity, vm_stack_follow(&layout->identity_path, function));
    }
    walk->identified = function;
    walk->identity = identity;
    return identity;
}

BPF_INLINE uint64_t vm_stack_ending(const struct vm_stack_walk *walk)
{
    return (walk->frame ? 0 : VM_STACK_IS_WHOLE) | (vm_stack_is_own(walk) ? VM_STACK_IS_OWN : 0);
}
