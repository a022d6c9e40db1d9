// For LLVM's JITs to compile. Three parts of its time are in hot, which has an inlined call, and
// one is in cold. The tests look for the comments in capitals. Usage: llvm_workload SECONDS
#define SLICE_STORAGE
#include "cpu_time.h"
#include "multiply.h"

#include <stdlib.h>

#define KEPT __attribute__((noinline))
#define MULTIPLY(value) __asm__ volatile(SQUARE_OPERAND SQUARE_OPERAND SQUARE_OPERAND : "+r"(value))

static volatile uint64_t sink;

static inline __attribute__((always_inline)) uint64_t stir(uint64_t value, uint64_t turns)
{
    // clang-format off
    for (; turns; turns--) { MULTIPLY(value); } // STIR
    // clang-format on
    return value;
}

KEPT uint64_t hot(uint64_t turns)
{
    return stir(sink, 3 * turns) + 1; // HOT
}

KEPT uint64_t cold(uint64_t turns)
{
    uint64_t value = sink;
    // clang-format off
    for (; turns; turns--) { MULTIPLY(value); } // COLD
    // clang-format on
    return value;
}

// The array and the values that live across calls give these real frames, with rbp in use.
KEPT uint64_t middle(uint64_t turns)
{
    volatile uint64_t spill[40];
    uint64_t a = sink, b = sink, c = sink, d = sink, e = sink;
    spill[turns % 40] = hot(turns);   // CALL HOT
    spill[turns % 40] += cold(turns); // CALL COLD
    return spill[turns % 40] + a * (b + c * (d + e * sink));
}

KEPT static void outer(uint64_t turns)
{
    sink = middle(turns); // CALL MIDDLE
}

int main(int count, char **arguments)
{
    FOR_CPU_SECONDS (count > 1 ? strtod(arguments[1], NULL) : 1)
        outer(next_slice()); // CALL OUTER
    return 0;
}
