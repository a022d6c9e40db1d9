// This header holds what a walk of a VM's own stack remembers, and how it reads memory. Its
// includer defines bpf_walk_read().
#pragma once

#include "bpf/tables.h"

enum { KNOWN_THREADS = 256 };

struct known_thread {
    uint64_t key, first_group;
    uint64_t address, stack_top;
};

struct vm_stack_walk {
    // Set these five before each walk. `process` is a number that no other process has.
    uint64_t root, sp, process;
    uint64_t is_main_thread;
    uint64_t registers[VM_REGISTER_COUNT];

    uint64_t group, candidate; // the search goes on from these
    struct known_thread thread;
    uint64_t distance; // from `sp` to the top of its stack

    uint64_t frame;     // the next to be read, or 0
    uint64_t last;      // where the frames end, unless they are linked
    uint64_t position;  // on a value stack, that of the next frame
    uint64_t coroutine; // and whose that stack is

    uint64_t values[MOST_VM_STACK_VALUES];
    struct {
        uint64_t function, body, identity, is_native;
    } resolved; // the last
    uint64_t block[VM_BLOCK_WORDS];
    struct known_thread known[KNOWN_THREADS];
};

static bool bpf_walk_read(void *to, uint32_t size, uint64_t address);

// 0 if it is unreadable.
BPF_INLINE uint64_t vm_stack_word(uint64_t base, int64_t offset)
{
    uint64_t word = 0;
    return base && bpf_walk_read(&word, sizeof word, base + (uint64_t)offset) ? word : 0;
}

BPF_INLINE uint64_t vm_stack_follow(const struct vm_path *path, uint64_t address)
{
    for (int i = 0; i < LONGEST_VM_PATH && i < path->length; i++)
        address = vm_stack_word(address, path->offsets[i]);
    return address;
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

BPF_INLINE struct known_thread *vm_stack_known_thread(struct vm_stack_walk *walk)
{
    return &walk->known[bpf_index(walk->thread.key * 0x9e3779b97f4a7c15 >> 40, KNOWN_THREADS)];
}
