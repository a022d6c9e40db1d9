// For object_loader. NAME is the function's. The tests look for the comments in capitals.
#include <stdint.h>

#ifndef NAME
#define NAME loaded
#endif

static inline __attribute__((always_inline)) void count_down(uint64_t turns)
{
    __asm__ volatile("1: imul %%rbp, %%rbp; dec %0; jnz 1b" : "+r"(turns) : : "rbp"); // LOOP
}

void NAME(uint64_t turns)
{
    count_down(turns); // CALL
}
