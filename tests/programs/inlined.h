// Small functions that nest three deep once they are inlined.
#pragma once

#include "multiply.h"

#include <stdint.h>

#define INLINED static inline __attribute__((always_inline))

static volatile uint64_t sink;

INLINED uint64_t square(uint64_t value)
{
    __asm__ volatile(FOUR_SQUARINGS : "+r"(value)); // SQUARE
    return value;
}

INLINED uint64_t mix(uint64_t value, uint64_t key)
{
    if ((value ^ key) % 7 == 0)
        sink = value;
    return square(value + key) ^ (value >> 3); // MIX
}

INLINED uint64_t round_of(uint64_t value, uint64_t key)
{
    for (uint64_t turn = 0; turn < (value & 3) + 1; turn++)
        value = mix(value, key + turn); // ROUND
    return value;
}
