// Loops in which one inlined function takes nearly all of the time, beside others that take none.
// Usage: skid SCENARIO SECONDS
#include "cpu_time.h"

#include <string.h>
#include <sys/mman.h>

#define INLINED static inline __attribute__((always_inline))
#define APART static __attribute__((noinline))

enum { WORDS = 1 << 24, PAGE = 4096, TURNS = 200, FRESH_PAGES = 256 };

static uint32_t *table;
static volatile uint32_t sink;

INLINED uint32_t waits_for_memory(uint32_t index)
{
    __asm__ volatile("and %2, %k0; mov (%1,%q0,4), %k0" : "+r"(index) : "r"(table), "i"(WORDS - 1));
    return index;
}

INLINED uint32_t scrambles(uint32_t index)
{
    __asm__ volatile("lea 1(%q0,%q0,4), %k0" : "+r"(index));
    return index;
}

INLINED uint32_t never_runs(uint32_t index)
{
    __asm__ volatile("not %0" : "+r"(index));
    return index;
}

INLINED void touches_page(void *page, uint32_t value)
{
    __asm__ volatile("mov %1, (%0)" : : "r"(page), "r"(value) : "memory");
}

INLINED uint32_t chase(uint32_t index)
{
    for (int turn = 0; turn < TURNS; turn++)
        index = scrambles(waits_for_memory(index));
    return index;
}

APART uint32_t straight(uint32_t index)
{
    return chase(index);
}

// The test waits for memory and is fused with a branch that is always taken, so the interrupt comes
// at its target.
APART uint32_t branching(uint32_t index)
{
    for (int turn = 0; turn < TURNS; turn++) {
        __asm__ goto("test %1, (%0); jns %l2"
                     :
                     : "r"(&table[index % WORDS]), "r"(-1)
                     : "cc"
                     : taken);
        index = never_runs(index);
    taken:
        __asm__ volatile("nop" : "+r"(index)); // so that nothing moves in ahead of the label
        index = scrambles(index + table[index % WORDS]);
    }
    return index;
}

APART uint32_t faulting(uint32_t index)
{
    size_t size = (size_t)FRESH_PAGES * PAGE;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (char *page = pages; page < pages + size; page += PAGE) {
        index = scrambles(index);
        touches_page(page, index);
    }
    munmap(pages, size);
    return index;
}

// So many functions, and so large, that a profile has room for the machine code of only a few.
#define DEFINE(name)                                                                               \
    APART uint32_t name(uint32_t index)                                                            \
    {                                                                                              \
        __asm__ volatile("jmp 1f; .skip 2000, 0xcc; 1:");                                          \
        return chase(index);                                                                       \
    }
#define LIST(name) name,
// clang-format off
#define TIMES_7(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6)
#define TIMES_49(f, n) TIMES_7(f, n##0) TIMES_7(f, n##1) TIMES_7(f, n##2) TIMES_7(f, n##3)         \
    TIMES_7(f, n##4) TIMES_7(f, n##5) TIMES_7(f, n##6)
#define TIMES_343(f, n) TIMES_49(f, n##0) TIMES_49(f, n##1) TIMES_49(f, n##2) TIMES_49(f, n##3)    \
    TIMES_49(f, n##4) TIMES_49(f, n##5) TIMES_49(f, n##6)
// clang-format on
TIMES_343(DEFINE, copy_)

APART uint32_t scattered(uint32_t index)
{
    static uint32_t (*const copies[])(uint32_t) = {TIMES_343(LIST, copy_)};
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        index = copies[i](index);
    return index;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    uint32_t (*run)(uint32_t) = strcmp(arguments[1], "straight") == 0    ? straight
                                : strcmp(arguments[1], "branching") == 0 ? branching
                                : strcmp(arguments[1], "faulting") == 0  ? faulting
                                                                         : scattered;
    // With what the loops add, these make one cycle through all of the table.
    table = malloc(WORDS * sizeof *table);
    for (uint32_t i = 0; run != faulting && i < WORDS; i++)
        table[i] = run == branching ? i * 40500 % WORDS : i * 40501 + 6;
    FOR_CPU_SECONDS (strtod(arguments[2], NULL))
        sink = run(sink);
    free(table);
    return 0;
}
