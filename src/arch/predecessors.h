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

struct sampled_code {
    struct span bytes;
    uint64_t address;
    bool is_fragment;     // the rest of its function may jump into it
    code_offsets offsets; // that were sampled, in any order
};

// Fills `found`, in order, for the sampled offsets that have one way in. A comparison and the
// branch after it run as one, and count as the comparison.
void predecessors_find(const struct arch *arch, const struct sampled_code *code,
                       predecessor_list *found);
