// For LD_PRELOAD. It makes allocation number FAIL_ALLOCATION fail, counting from 1, or with a "+"
// after the number, that one and all later ones. With 0, it prints how many there were.
// Those smaller than FAIL_LEAST_SIZE are not counted.
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t size) __asm__("__libc_realloc");

static atomic_long allocation_count;
static long failing_number;
static size_t least_size;
static bool keeps_failing;

__attribute__((constructor)) static void begin(void)
{
    const char *setting = getenv("FAIL_ALLOCATION");
    char *end;
    failing_number = strtol(setting ? setting : "0", &end, 10);
    keeps_failing = *end == '+';
    setting = getenv("FAIL_LEAST_SIZE");
    least_size = strtoul(setting ? setting : "0", NULL, 10);
    allocation_count = 0;
    unsetenv("LD_PRELOAD"); // a recorded command is left alone
}

__attribute__((destructor)) static void end(void)
{
    if (!failing_number)
        fprintf(stderr, "allocations: %ld\n", allocation_count);
}

static bool is_failing(size_t size)
{
    if (size < least_size)
        return false;
    long number = ++allocation_count;
    if (number != failing_number && !(keeps_failing && number > failing_number))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return is_failing(size) ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return is_failing(nmemb * size) ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return is_failing(size) ? NULL : real_realloc(ptr, size);
}
