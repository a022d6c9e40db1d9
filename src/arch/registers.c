#include "arch/registers.h"

#include <asm/perf_regs.h>

#define PERF_NUMBER(number, field, name) PERF_REGISTER(name),
static const uint8_t perf_numbers[REGISTER_COUNT] = {EACH_REGISTER(PERF_NUMBER)};

uint64_t registers_perf_bit(unsigned number)
{
    return UINT64_C(1) << perf_numbers[number];
}

uint64_t registers_perf_mask(void)
{
    uint64_t mask = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        mask |= registers_perf_bit(number);
    return mask;
}

void registers_read_perf(struct cursor *cursor, uint64_t mask, struct registers *registers)
{
    uint64_t values[64];
    for (uint64_t rest = mask; rest; rest &= rest - 1)
        values[__builtin_ctzll(rest)] = cursor_u64(cursor);
    registers->known = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (mask >> perf_numbers[number] & 1)
            registers_set(registers, number, values[perf_numbers[number]]);
    }
}
