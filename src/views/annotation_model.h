// An annotation holds one function's samples, laid over each compilation's instructions.
#pragma once

#include "arch/disassembly.h"
#include "views/deoptimizations.h"

// A function that was sampled directly below an instruction.
struct callee {
    uint32_t function;
    struct amount amount;
};

// A sample counts once in each amount, however often recursion passes through the instruction.
struct annotated_piece {
    struct code_piece piece; // its size is 0 where the bytes are missing
    uint32_t location;
    uint64_t address_samples;  // those whose address this was
    struct amount self;        // samples that it is blamed for: see frame_blamed_offset()
    struct amount callees;     // samples in what this instruction called
    VEC(struct callee) called; // hottest first
    uint32_t deoptimization_count;
    string_id reason; // of the last of those
};

struct version {
    uint32_t code;
    struct amount self, total;
    // The parts of `self` that are the annotated function's: alone, and with what it inlined.
    struct amount own, within;
    struct span bytes, problem; // one of the two is empty
    const struct arch *arch;    // that the bytes are for
    VEC(struct annotated_piece) pieces;
    VEC(struct profile_remark) remarks; // in order, the outer of two first
    struct map target_names;            // strings, by address
};

struct match {
    uint32_t function;
    struct amount self, total;
};

struct annotation {
    const struct selection *selection;
    VEC(struct match) matches;    // hottest first; the first is the one annotated
    VEC(struct version) versions; // hottest first
    deoptimization_groups deoptimizations;
    struct amount self; // of all versions; what a line's share is a share of
};
