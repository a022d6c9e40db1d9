// Some VMs keep their calls on a stack of their own, apart from the native one. A layout says how
// to find that stack and go through it, so one walker serves them all. The BPF walker includes this
// header too, so it needs no C library. Offsets are in bytes.
#pragma once

#include "unwind/vm_frame.h"

enum { LONGEST_VM_PATH = 3, VM_BLOCK_WORDS = 16, MOST_VM_STACK_FRAMES = 1500 };

// From an address, each step loads the word at an offset.
struct vm_path {
    uint16_t length, offsets[LONGEST_VM_PATH];
};

// It has no padding, so it can be compared.
struct vm_stack_layout {
    // The root holds the first of a list of groups, each with a list of threads, the newest first.
    // A thread holds its pthread_t. Without threads, the root itself stands for the only one.
    uint16_t has_threads, next_group, first_thread, next_thread, thread_id;
    struct vm_path innermost_frame; // from a thread
    // In a frame. Its flags have 32 bits, and the others a word.
    uint16_t frame_size, caller, function, position, flags;
    // A function's address may soon be another's. These words of it, and the one that the path
    // leads to, tell the two apart.
    uint16_t identity_offset, identity_words;
    struct vm_path identity_path;
};

// The values of each frame that is read from such a stack. The last has the flags in its upper half
// and the function's identity in its lower.
enum { VM_FUNCTION, VM_POSITION, VM_DETAILS, VM_STACK_VALUES };

// The frames end with one whose only value is made of these.
enum vm_stack_ending {
    VM_STACK_IS_WHOLE = 1,
    VM_STACK_IS_OWN = 2,  // surely, and not that of a thread whose native stack lies next to it
    VM_STACK_IS_LATE = 4, // it was read after the sample
};

static inline __attribute__((always_inline)) uint32_t vm_identity_add(uint32_t identity,
                                                                      uint64_t word)
{
    return (uint32_t)((word ^ word >> 32 ^ identity) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}
