// An annotation lays one function's samples over each compilation's instructions.
#pragma once

#include "arch/disassembly.h"
#include "views/selection.h"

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
};

struct version {
    uint32_t code;
    struct amount self, total;
    // The parts of `self` that are the annotated function's: alone, and with what it inlined.
    struct amount own, within;
    struct span bytes, problem; // one of the two is empty
    const struct arch *arch;    // that the bytes are for
    VEC(struct annotated_piece) pieces;
    struct map target_names; // strings, by address
};

struct match {
    uint32_t function;
    struct amount self, total;
};

struct annotation {
    const struct selection *selection;
    VEC(struct match) matches;    // hottest first; the first is the one annotated
    VEC(struct version) versions; // hottest first
    struct amount self;           // of all versions; what a line's share is a share of
};

// `pattern` is an exact name or else part of one. NULL stands for the hottest function. For a
// function that was inlined, the versions include the code that it was inlined into.
bool annotation_init(struct annotation *annotation, const struct selection *selection,
                     const char *pattern, struct error *error);
void annotation_init_for(struct annotation *annotation, const struct selection *selection,
                         struct match function);
void annotation_deinit(struct annotation *annotation);
// Sets the version's bytes, or its problem.
void annotation_take_listing(const struct profile *profile, const struct profile_listing *listing,
                             struct version *version);
// Why a code has no listing at all.
const char *annotation_missing_reason(const struct profile *profile,
                                      const struct profile_code *code);
// The name that an instruction's text gives to what it calls, jumps to or loads. A call that was
// patched after its bytes were saved is named after its callee, if samples show just one.
struct span annotation_target_name(const struct profile *profile, const struct version *version,
                                   const struct code_piece *piece);
// Appends an instruction as text, with what it refers to named. With `relative_jumps`, a jump
// within the code shows its target as an offset.
void annotation_format(const struct annotation *annotation, const struct version *version,
                       const struct code_piece *piece, enum assembly_syntax syntax,
                       bool relative_jumps, struct buffer *text);
