// A VM frame holds the values that say what a runtime was running, such as a method and a position
// in its bytecode. Only that runtime's reader knows what they mean. The BPF walker includes this
// header too, so it needs no C library.
#pragma once

#include "arch/common/frame_rule.h"

enum { MOST_VM_VALUES = 4, MOST_VM_TAGS = 127 };

struct vm_frame {
    uint8_t tag;                     // which of its process's VMs it belongs to, counting from 1
    uint64_t values[MOST_VM_VALUES]; // 0 where unknown; the first is an address
    uint64_t spare;                  // see below; always 0 from the BPF walker
};

// Where a native frame keeps those values. Unused slots come last, and are all zeros.
struct vm_slots {
    struct saved_register places[MOST_VM_VALUES];
    // The first value may point to an object that soon moves. If this is not 0, the BPF walker
    // sends the word at this offset from it instead. A copy of the stack lacks that word, so its
    // walker gives the pointer itself, and the value in `spare` as well.
    uint16_t followed_offset;
    struct saved_register spare;
};

static inline __attribute__((always_inline)) unsigned vm_slot_count(const struct vm_slots *slots)
{
    unsigned count = 0;
    for (int i = 0; i < MOST_VM_VALUES; i++)
        count += slots->places[i].how != SAVED_UNCHANGED;
    return count;
}
