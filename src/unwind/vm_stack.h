// Some VMs keep their calls on a stack of their own, apart from the native one. A layout says how
// to find that stack and go through it, so one walker serves them all. The BPF walker includes this
// header too, so it needs no C library. Offsets are in bytes.
#pragma once

#include "unwind/vm_frame.h"

enum {
    LONGEST_VM_PATH = 3,
    VM_BLOCK_WORDS = 16,
    VM_IDENTITY_PARTS = 4,
    MOST_VM_STACK_FRAMES = 1500
};

// From an address, each step loads the word at an offset.
struct vm_path {
    uint16_t length;
    int16_t offsets[LONGEST_VM_PATH];
};

// These lie at an offset from where the path leads.
struct vm_words {
    struct vm_path path;
    int16_t offset;
    uint16_t count;
};

enum vm_thread_shape {
    VM_HAS_ONE_THREAD,  // for which the root stands
    VM_LISTS_THREADS,   // the root holds a list of groups, each with a list, the newest first
    VM_CIRCLES_THREADS, // the root holds one group, whose last thread leads to its first
    VM_HIDES_THREADS,   // only an evaluator's frame points to one; see bpf/vm_value_stack.h
};

struct vm_thread_layout {
    uint16_t shape;
    uint16_t next_group, first, next;
    // From a thread to an address at the top of its native stack, and in a circle to the size.
    struct vm_path stack_top, stack_size;
};

enum vm_frame_shape {
    VM_LINKS_FRAMES,
    VM_HAS_FRAME_ARRAY, // it grows downwards, and its last frame runs nothing
    VM_HAS_VALUE_STACK, // with the frames among the values; see bpf/vm_value_stack.h
};

struct vm_frame_layout {
    uint16_t shape;
    struct vm_path innermost; // from a thread
    // In a frame. Its flags have 32 bits, and the others a word.
    uint16_t size, caller, function, position, flags;
    // In an array, a frame has a scope where it would have flags. That points to the last of three
    // words: an owner, the enclosing scope, and the flags. The outermost scope's owner counts.
    struct vm_path array_start, array_words; // from a thread
    uint16_t outermost_scope_flag, native_flag;
    // An owner whose first word has this type only stands in for the one in its second word.
    uint16_t owner_type_mask, indirect_owner_type;
};

struct vm_function_layout {
    // It is native, and has no position, if the 16 bits at this offset have one of the mask's.
    uint16_t kind, native_mask;
    struct vm_path body; // of any other. It stands for the function from here on.
    // A function's address may soon be another's. These tell the two apart.
    struct vm_words identity[VM_IDENTITY_PARTS];
    uint16_t native_identity_parts; // how many of those a native function has
    // The interpreter keeps the innermost position in a register, if the last of these is not 0.
    struct vm_path code;
    int16_t instruction_count; // of 32 bits
    uint16_t instruction_size;
    struct vm_path line; // from a position. It stands for the position from here on.
};

enum { VM_POSITION_REGISTER, VM_FRAME_REGISTER, VM_SPARE_FRAME_REGISTER, VM_REGISTER_COUNT };

// It has no padding, so it can be compared.
struct vm_stack_layout {
    struct vm_thread_layout threads;
    struct vm_frame_layout frames;
    struct vm_function_layout functions;
    uint16_t registers[VM_REGISTER_COUNT]; // their numbers
};

// The values of each frame that is read from such a stack. The details have the flags in their
// upper half and the function's identity in their lower. Only a frame of an array has an owner.
enum { VM_FUNCTION, VM_POSITION, VM_DETAILS, VM_OWNER, MOST_VM_STACK_VALUES };

#define VM_NATIVE_POSITION UINT64_MAX

// The only flag of a frame on a value stack.
enum { VM_WAS_CALLED_NATIVELY = 1 };

// The frames end with one whose only value is their thread's address, plus these.
enum vm_stack_ending {
    VM_STACK_IS_WHOLE = 1,
    VM_STACK_IS_OWN = 2,  // surely, and not that of a thread whose native stack lies next to it
    VM_STACK_IS_LATE = 4, // it was read after the sample
    VM_STACK_ENDINGS = 7,
};

static inline __attribute__((always_inline)) uint32_t vm_identity_add(uint32_t identity,
                                                                      uint64_t word)
{
    return (uint32_t)((word ^ word >> 32 ^ identity) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}
