// This header holds the facts about x86-64 that are needed at compile time. Generic code gets them
// through arch/host.h. The BPF walker includes it too, so it needs no C library.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The registers have the numbers that DWARF gives them.
enum {
    REGISTER_RAX = 0,
    REGISTER_RDX = 1,
    REGISTER_RBX = 3,
    REGISTER_R13 = 13,
    REGISTER_R15 = 15,

    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    // A third register that a frame may hang from, as that of the dynamic linker's resolver does.
    REGISTER_BASE = REGISTER_RBX,
    REGISTER_RETURN = REGISTER_PC, // the column in which unwind data has the return address
    REGISTER_COUNT = 17,
};

// Those that hold a C function's first arguments.
#define ARGUMENT_REGISTERS 5, 4, 1

// Each register in that order, with its field in struct pt_regs and the end of its name in perf.
// clang-format off
#define EACH_REGISTER(DO)                                                                          \
    DO(0, rax, AX) DO(1, rdx, DX) DO(2, rcx, CX) DO(3, rbx, BX) DO(4, rsi, SI)                     \
    DO(5, rdi, DI) DO(6, rbp, BP) DO(7, rsp, SP) DO(8, r8, R8) DO(9, r9, R9)                       \
    DO(10, r10, R10) DO(11, r11, R11) DO(12, r12, R12) DO(13, r13, R13) DO(14, r14, R14)           \
    DO(15, r15, R15) DO(16, rip, IP)
// clang-format on
#define PERF_REGISTER(name) PERF_REG_X86_##name
#define PT_REGS_PC(registers) ((registers).rip)
#define PT_REGS_ARE_64_BIT(registers) ((uint16_t)(registers).cs == 0x33)

enum {
    ELF_MACHINE = 62,
    WORD_SIZE = 8,
    ADDRESS_BITS = 47, // in a process that does not ask for more
    PUSHED_BY_CALL = 8,
    BREAKPOINT_LENGTH = 8, // what perf wants to be told for one on an instruction
    // A function may use this much below the stack pointer. Its epilogue may describe registers
    // that it has already popped as saved there, where no copy of the stack reaches.
    RED_ZONE = 128,
};

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63 && address >> 12 != 0xffffffffff600; // the vsyscall page runs as user
}

static inline uint64_t strip_return_address(uint64_t address)
{
    return address;
}

// Returns how many bytes a relocation in a debug or unwind section fills, or 0 for a type that says
// nothing about code, such as a thread-local variable's offset. `value` becomes what to put there.
static inline unsigned relocate_data(unsigned type, uint64_t place, uint64_t *value)
{
    enum { ABSOLUTE_64 = 1, RELATIVE_32 = 2, ABSOLUTE_32 = 10, SIGNED_32 = 11, RELATIVE_64 = 24 };
    if (type == RELATIVE_32 || type == RELATIVE_64)
        *value -= place;
    if (type == ABSOLUTE_64 || type == RELATIVE_64)
        return 8;
    return type == ABSOLUTE_32 || type == SIGNED_32 || type == RELATIVE_32 ? 4 : 0;
}
