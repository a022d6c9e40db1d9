// This header describes an instruction by what it does to control flow and to the stack frame.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The first two hold for every processor.
enum { LONGEST_INSTRUCTION = 15, LONGEST_CALL = 8, NO_REGISTER = 255 };

enum instruction_kind {
    INSTRUCTION_PLAIN, // leaves the stack and frame pointers alone
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, // conditional
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP,      // never continues
    INSTRUCTION_MOVE_SP,   // by `amount`
    INSTRUCTION_PUSH,      // of `operand`, unless that is the frame pointer
    INSTRUCTION_PUSH_SLOT, // of the word at `amount` from the stack pointer
    INSTRUCTION_POP,
    INSTRUCTION_PUSH_FP,
    INSTRUCTION_POP_FP,
    INSTRUCTION_STORE_FP,   // at `amount` from the stack pointer
    INSTRUCTION_LOAD_FP,    // likewise
    INSTRUCTION_FP_FROM_SP, // plus `amount`; makes a frame
    INSTRUCTION_SP_FROM_FP, // plus `amount`; relies on one
    INSTRUCTION_LEAVE,
    INSTRUCTION_CLOBBER_FP,
    INSTRUCTION_CLOBBER_SP,
};

enum instruction_trait {
    IS_PADDING = 1,
    IS_COMPARISON = 2,    // which the processor fuses with a branch that follows
    IS_INTERRUPTIBLE = 4, // an interrupt in the middle of it has its own address
    IS_SYSTEM_CALL = 8,
};

struct instruction {
    enum instruction_kind kind;
    uint8_t size;
    uint8_t operand;  // a register's number, or NO_REGISTER
    uint32_t written; // a bit for each register that it changes
    int32_t amount;
    uint64_t target;   // of a direct call, jump or branch; else 0
    uint64_t constant; // a 64-bit number that it loads, which may be an address to call; else 0
    uint64_t slot;     // where an indirect call or jump finds its target, if that is fixed; else 0
    uint8_t traits;
};

static inline bool instruction_ends_block(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_RETURN ||
           instruction->kind == INSTRUCTION_TRAP;
}
