// Splits a function's bytes into instructions and data, and writes instructions as text.
#pragma once

#include "arch/instruction.h"
#include "base/buffer.h"

enum assembly_syntax { SYNTAX_INTEL, SYNTAX_ATT };

struct code_piece {
    uint32_t offset, size;
    bool is_data;
    struct instruction instruction;
};

typedef VEC(struct code_piece) code_pieces;
typedef VEC(uint32_t) code_offsets;

// Fills `pieces` to cover all of `code`, in order. Decoding follows the flow of control from the
// start and from `known_starts`, where instructions were seen to run, so data cannot derail it.
void disassembly_split(struct span code, uint64_t address, const code_offsets *known_starts,
                       code_pieces *pieces);
// Appends a piece's text. A direct call or jump shows `target`, unless that is NULL.
void disassembly_format(struct span code, uint64_t address, const struct code_piece *piece,
                        enum assembly_syntax syntax, const char *target, struct buffer *text);

typedef VEC(uint64_t) address_list;

// Appends the addresses that the code may call, jump to or load, and some that it does not. This
// is for when there is no time to decode it.
void disassembly_guess_targets(struct span code, uint64_t address, address_list *targets);
