// This decoder says what an A64 instruction does to control flow and to the general registers. That
// takes only the instruction's class, so it also holds for extensions that a disassembler lacks.
#pragma once

#include "arch/common/arch.h"

enum { A64_SIZE = 4 };

// How an instruction moves whole registers, if it does so in a way that can be followed.
struct transfer {
    enum {
        MOVES_NOTHING,
        ADDS,  // the first register becomes base + offset
        LOADS, // from consecutive words at base + offset
        STORES,
        TAKES_ADDRESS, // the first register becomes `address`
        LOADS_LITERAL, // from `address`
    } kind;
    uint8_t base, registers[2]; // NO_REGISTER for a narrower one, or a vector
    int32_t offset;
    int32_t base_change; // made afterwards
    uint64_t address;
};

struct a64_instruction {
    struct instruction general; // `operand` is the register that an indirect jump goes to
    struct transfer transfer;
    uint32_t word;
};

// The bits of `word` from `lowest` up.
static inline uint32_t a64_field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

// Decodes the instruction at `offset` in `code`, which begins at `address`.
bool a64_decode_at(struct span code, uint64_t address, size_t offset,
                   struct a64_instruction *instruction);
