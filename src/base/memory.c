#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_uint failure_count;

void memory_note_failure(void)
{
    failure_count++;
}

static void *checked(void *block)
{
    if (!block)
        memory_note_failure();
    return block;
}

bool memory_exhausted(void)
{
    return failure_count;
}

unsigned memory_failure_count(void)
{
    return failure_count;
}

// Large tables are read at random, and cost more in page faults and TLB misses than in anything
// else.
static void *with_huge_pages(void *block, size_t size)
{
    enum { PAGE = 4096, LEAST_SIZE = 4 << 20 };
    // Whole pages, so that the block's mapping is not split and can still grow in place.
    uintptr_t start = (uintptr_t)block & -(uintptr_t)PAGE;
    if (block && size >= LEAST_SIZE)
        madvise((void *)start, (uintptr_t)block - start + malloc_usable_size(block), MADV_HUGEPAGE);
    return block;
}

void memory_prefer_speed(void)
{
    enum { HEAP_STEP = 256 << 20, LARGEST_HEAP_BLOCK = 32 << 20 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
        return;
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_STEP);
    mallopt(M_TOP_PAD, HEAP_STEP);
    char *old_end = sbrk(0);
    void *volatile block = malloc(LARGEST_HEAP_BLOCK / 2);
    free(block);
    madvise(old_end, (size_t)((char *)sbrk(0) - old_end), MADV_HUGEPAGE);
    mallopt(M_TOP_PAD, 1 << 20);
}

void *memory_zeroed(size_t count, size_t size)
{
    return with_huge_pages(checked(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *memory_copy(const void *data, size_t size)
{
    char *copy = checked(malloc(size + 1));
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *memory_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

bool vec_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    void *items;
    memcpy(&items, items_address, sizeof items);
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 1);
    items = with_huge_pages(checked(reallocarray(items, grown, item_size)), grown * item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

void vec_sort_items(void *items, size_t count, size_t item_size,
                    int (*compare)(const void *, const void *))
{
    // Tables from files usually arrive in order, and checking is far cheaper than sorting.
    const char *bytes = items;
    for (size_t i = 1; i < count; i++) {
        if (compare(bytes + (i - 1) * item_size, bytes + i * item_size) > 0) {
            qsort(items, count, item_size, compare);
            return;
        }
    }
}
