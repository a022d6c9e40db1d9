// Three functions that are all called `spin`. It is compiled once for each PART, and then linked.
#include "cpu_time.h"

uint64_t first(uint64_t turns), second(uint64_t turns);

#define SPIN(turns)                                                                                \
    uint64_t x = turns;                                                                            \
    for (uint64_t i = 0; i < (turns); i++)                                                         \
        x = (x * x + i) * x;                                                                       \
    return x

#ifndef PART
#define PART 3
#endif

// clang-format off
#if PART == 1
__attribute__((noinline)) static uint64_t spin(uint64_t turns) { SPIN(turns); } // HALF
uint64_t first(uint64_t turns) { return spin(3 * turns) + 1; }
#elif PART == 2
__attribute__((noinline)) static uint64_t spin(uint64_t turns) { SPIN(turns); } // THIRD
uint64_t second(uint64_t turns) { return spin(2 * turns) + 1; }
#else
__attribute__((always_inline)) static inline uint64_t spin(uint64_t turns) { SPIN(turns); } // SIXTH
// clang-format on

static volatile uint64_t sink;

int main(void)
{
    FOR_CPU_SECONDS (0.4) {
        uint64_t turns = next_slice();
        sink += first(turns) + second(turns) + spin(turns);
    }
    return 0;
}
#endif
