// This header lays out the frames that the BPF walker sends, innermost first. Each begins with a
// word whose top 16 bits say what it is, and whose other bits hold an address.
//
//   native frame   0, the id of the rule that was used (15 bits), the pc
//   VM frame       1, its tag (7 bits), its number of values (8 bits), the first value
//
// A VM frame's other values follow, a word each. It ran in the native frame that comes before it.
// The frames of a VM's own stack come ahead of all others: see unwind/vm_stack.h.
// The walker includes this header too, so it needs no C library.
#pragma once

#include "unwind/vm_frame.h"

enum { BPF_ADDRESS_BITS = 48, BPF_TAG_SHIFT = 56 };

#define BPF_ADDRESS_MASK ((UINT64_C(1) << BPF_ADDRESS_BITS) - 1)
#define BPF_VM_FRAME_BIT (UINT64_C(1) << 63)
#define BPF_INLINE static inline __attribute__((always_inline))

BPF_INLINE uint64_t bpf_native_frame(uint64_t rule, uint64_t pc)
{
    return rule << BPF_ADDRESS_BITS | pc;
}

// A first value that is no address becomes 0.
BPF_INLINE uint64_t bpf_vm_frame_start(uint64_t tag, uint64_t value_count, uint64_t first_value)
{
    return BPF_VM_FRAME_BIT | tag << BPF_TAG_SHIFT | value_count << BPF_ADDRESS_BITS |
           (first_value >> BPF_ADDRESS_BITS ? 0 : first_value);
}
