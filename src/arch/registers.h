// The values of the x86-64 registers.
#pragma once

#include "arch/register_numbers.h"
#include "base/cursor.h"

#define ARCH_NAME "x86_64"

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; // a bit for each register
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

// The value of sample_regs_user that asks for all of the above.
uint64_t registers_perf_mask(void);
// Reads the registers of a sample taken with sample_regs_user = `mask`.
void registers_read_perf(struct cursor *cursor, uint64_t mask, struct registers *registers);

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63 && address >> 12 != 0xffffffffff600; // the vsyscall page runs as user
}
