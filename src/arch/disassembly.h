// These functions split a function's bytes into instructions and data, and write them as text.
#pragma once

#include "arch/common/arch.h"

struct code_piece {
    uint32_t offset, size;
    bool is_data;
    struct instruction instruction;
};

typedef VEC(struct code_piece) code_pieces;
typedef VEC(uint32_t) code_offsets;

// Fills `pieces` to cover all of `code`, in order. Decoding follows the flow of control from the
// start and from `known_starts`, where instructions were seen to run, so data cannot derail it.
void disassembly_split(const struct arch *arch, struct span code, uint64_t address,
                       const code_offsets *known_starts, code_pieces *pieces);
// Appends a piece's text. A direct call or jump shows `target`, unless that is NULL.
void disassembly_format(const struct arch *arch, struct span code, uint64_t address,
                        const struct code_piece *piece, enum assembly_syntax syntax,
                        const char *target, struct buffer *text);
