// This function finds the instruction that had just finished when an interrupt came.
#pragma once

#include "arch/disassembly.h"

// Larger code is not examined. No compiler's hot function comes near it.
enum { LARGEST_EXAMINED_CODE = 1 << 20 };

// Control reaches `offset` only from the instruction at `from`.
struct predecessor {
    uint32_t offset, from;
    bool is_system_call;
};

typedef VEC(struct predecessor) predecessor_list;

// Fills `found`, in order, for those of the `sampled` offsets that have one way in. A comparison
// and the branch after it run as one, and count as the comparison.
void predecessors_find(const struct arch *arch, struct span code, uint64_t address,
                       const code_offsets *sampled, predecessor_list *found);
