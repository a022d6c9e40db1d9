// This header holds a thread's registers at a sample, of which some may be unknown.
#pragma once

#include "arch/host.h"
#include "base/cursor.h"

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; // a bit for each register
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

// The value of sample_regs_user that asks for all of the above.
uint64_t registers_perf_mask(void);
// The same, for one of them.
uint64_t registers_perf_bit(unsigned number);
// Reads the registers of a sample taken with sample_regs_user = `mask`.
void registers_read_perf(struct cursor *cursor, uint64_t mask, struct registers *registers);
