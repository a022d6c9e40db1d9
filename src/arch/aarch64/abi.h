// This header holds the facts about aarch64 that are needed at compile time. Generic code gets them
// through arch/host.h. The BPF walker includes it too, so it needs no C library.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The registers have the numbers that DWARF gives them, so xN is N.
enum {
    REGISTER_FP = 29,
    REGISTER_LR = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    // The third register that a walk follows. Code that a signal interrupted may need it to return.
    REGISTER_BASE = REGISTER_LR,
    REGISTER_RETURN = REGISTER_LR, // the column in which unwind data has the return address
    REGISTER_COUNT = 33,
};

// Those that hold a C function's first arguments.
#define ARGUMENT_REGISTERS 0, 1, 2

// Each register in that order, with its field in struct pt_regs and the end of its name in perf.
// clang-format off
#define X_REGISTER(DO, n) DO(n, regs[n], X##n)
#define EACH_REGISTER(DO)                                                                          \
    X_REGISTER(DO, 0) X_REGISTER(DO, 1) X_REGISTER(DO, 2) X_REGISTER(DO, 3) X_REGISTER(DO, 4)      \
    X_REGISTER(DO, 5) X_REGISTER(DO, 6) X_REGISTER(DO, 7) X_REGISTER(DO, 8) X_REGISTER(DO, 9)      \
    X_REGISTER(DO, 10) X_REGISTER(DO, 11) X_REGISTER(DO, 12) X_REGISTER(DO, 13)                    \
    X_REGISTER(DO, 14) X_REGISTER(DO, 15) X_REGISTER(DO, 16) X_REGISTER(DO, 17)                    \
    X_REGISTER(DO, 18) X_REGISTER(DO, 19) X_REGISTER(DO, 20) X_REGISTER(DO, 21)                    \
    X_REGISTER(DO, 22) X_REGISTER(DO, 23) X_REGISTER(DO, 24) X_REGISTER(DO, 25)                    \
    X_REGISTER(DO, 26) X_REGISTER(DO, 27) X_REGISTER(DO, 28) X_REGISTER(DO, 29)                    \
    DO(30, regs[30], LR) DO(31, sp, SP) DO(32, pc, PC)
// clang-format on
#define PERF_REGISTER(name) PERF_REG_ARM64_##name
#define PT_REGS_PC(registers) ((registers).pc)
#define PT_REGS_ARE_64_BIT(registers) (((registers).pstate & 0x1f) == 0)

enum {
    ELF_MACHINE = 183,
    WORD_SIZE = 8,
    ADDRESS_BITS = 48, // in a process that does not ask for more
    PUSHED_BY_CALL = 0,
    BREAKPOINT_LENGTH = 4, // what perf wants to be told for one on an instruction
    RED_ZONE = 0,
};

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

// A signature takes the bits above the address.
static inline uint64_t strip_return_address(uint64_t address)
{
    return address & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

// Returns how many bytes a relocation in a debug or unwind section fills, or 0 for a type that says
// nothing about code, such as a thread-local variable's offset. `value` becomes what to put there.
static inline unsigned relocate_data(unsigned type, uint64_t place, uint64_t *value)
{
    enum { ABSOLUTE_64 = 257, ABSOLUTE_32 = 258, RELATIVE_64 = 260, RELATIVE_32 = 261 };
    if (type == RELATIVE_32 || type == RELATIVE_64)
        *value -= place;
    if (type == ABSOLUTE_64 || type == RELATIVE_64)
        return 8;
    return type == ABSOLUTE_32 || type == RELATIVE_32 ? 4 : 0;
}
