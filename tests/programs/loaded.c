// For object_loader. NAME is the function's. The tests look for the comments in capitals.
#include <stdint.h>

#ifndef NAME
#define NAME loaded
#endif

// The loop leaves junk in the frame pointer.
#ifdef __aarch64__
#define COUNT_DOWN "1: mul x29, x29, x29; subs %0, %0, #1; b.ne 1b"
#define FRAME_POINTER "x29"
#else
#define COUNT_DOWN "1: imul %%rbp, %%rbp; dec %0; jnz 1b"
#define FRAME_POINTER "rbp"
#endif

static inline __attribute__((always_inline)) void count_down(uint64_t turns)
{
    __asm__ volatile(COUNT_DOWN : "+r"(turns) : : FRAME_POINTER, "cc"); // LOOP
}

void NAME(uint64_t turns)
{
    count_down(turns); // CALL
}
