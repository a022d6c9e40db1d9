// For the benchmarks. Spins at the bottom of a deep stack, and adds up the gaps in the time-stamp
// counter: the time that was taken from it. Prints that and its own CPU time, in seconds.
// Usage: interrupted SECONDS DEPTH [large]
#include "cpu_time.h"

#include <stdio.h>
#include <stdlib.h>
#include <x86intrin.h>

// In cycles. A longer gap is another process's turn, or the host's.
enum { SHORTEST_GAP = 1500, LONGEST_GAP = 1000000, TURNS = 2000000 };

static double seconds;
static uint64_t lost_cycles;

__attribute__((noinline)) static void spin(void)
{
    FOR_CPU_SECONDS (seconds) {
        uint64_t before = __rdtsc();
        for (int turn = 0; turn < TURNS; turn++) {
            uint64_t now = __rdtsc(), gap = now - before;
            lost_cycles += gap > SHORTEST_GAP && gap < LONGEST_GAP ? gap : 0;
            before = now;
        }
    }
}

#define DEFINE_DESCENT(name, bytes)                                                                \
    __attribute__((noinline)) static void name(long depth)                                         \
    {                                                                                              \
        volatile char locals[bytes];                                                               \
        locals[0] = 0;                                                                             \
        depth ? name(depth - 1) : spin();                                                          \
        (void)locals[0];                                                                           \
    }

DEFINE_DESCENT(descend, 16)
DEFINE_DESCENT(descend_with_locals, 240)

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    seconds = strtod(arguments[1], NULL);
    double start = wall_seconds();
    uint64_t start_cycles = __rdtsc();
    (count > 3 ? descend_with_locals : descend)(strtol(arguments[2], NULL, 10));
    double cycle = (wall_seconds() - start) / (double)(__rdtsc() - start_cycles);
    printf("%f %f\n", (double)lost_cycles * cycle, cpu_seconds());
    return 0;
}
