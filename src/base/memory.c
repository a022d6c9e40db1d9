#include "base/memory.h"

#include <alloca.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// Not _Thread_local: in a library that was opened with dlopen(), a thread's first use of such a
// variable allocates, and the loader ends the process if that fails.
static pthread_key_t innermost_guard;
static bool has_key;
static atomic_uint shortage_count;

static void create_key(void)
{
    has_key = pthread_key_create(&innermost_guard, NULL) == 0;
}

bool memory_guard_enter(struct memory_guard *guard)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    guard->outer = has_key ? pthread_getspecific(innermost_guard) : NULL;
    return has_key && pthread_setspecific(innermost_guard, guard) == 0;
}

void memory_guard_leave(struct memory_guard *guard)
{
    if (has_key)
        pthread_setspecific(innermost_guard, guard->outer);
}

void memory_fail(void)
{
    struct memory_guard *guard = has_key ? pthread_getspecific(innermost_guard) : NULL;
    if (!guard)
        abort(); // a bug: every thread and every call of a library's begins with one
    memory_guard_leave(guard);
    longjmp(guard->handler, 1);
}

void memory_check_errno(void)
{
    if (errno == ENOMEM)
        memory_fail();
}

void memory_note_shortage(void)
{
    shortage_count++;
}

unsigned memory_shortage_count(void)
{
    return shortage_count;
}

static void *checked(void *block)
{
    if (!block)
        memory_fail();
    return block;
}

// Large tables are read at random, and cost more in page faults and TLB misses than in anything
// else.
static void *with_huge_pages(void *block, size_t size)
{
    enum { LEAST_SIZE = 4 << 20 };
    // Whole pages, so that the block's mapping is not split and can still grow in place.
    uintptr_t start = (uintptr_t)block & -(uintptr_t)getpagesize();
    if (block && size >= LEAST_SIZE)
        madvise((void *)start, (uintptr_t)block - start + malloc_usable_size(block), MADV_HUGEPAGE);
    return block;
}

bool memory_is_limited(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

void memory_require_room(size_t size)
{
    void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        memory_fail();
    munmap(room, size);
}

static __attribute__((noinline)) void touch_stack(size_t depth)
{
    *(volatile char *)alloca(depth) = 0;
}

void memory_reserve_stack(void)
{
    enum { DEEPEST_STACK = 4 << 20, MARGIN = 64 << 10 }; // printing the deepest tree takes the most
    struct rlimit limit;
    if (!memory_is_limited() || getrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    size_t depth = MIN(limit.rlim_cur / 2, DEEPEST_STACK);
    memory_require_room(depth + MARGIN);
    touch_stack(depth);
}

void memory_prefer_speed(void)
{
    enum { HEAP_STEP = 256 << 20, LARGEST_HEAP_BLOCK = 32 << 20 };
    if (memory_is_limited())
        return;
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_STEP);
    mallopt(M_ARENA_MAX, 1); // so that threads get these pages too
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

static bool grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    void *items;
    memcpy(&items, items_address, sizeof items);
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 1);
    items = with_huge_pages(reallocarray(items, grown, item_size), grown * item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

void vec_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    if (!grow(items_address, capacity, wanted, item_size))
        memory_fail();
}

bool vec_try_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    bool has_grown = grow(items_address, capacity, wanted, item_size);
    if (!has_grown)
        memory_note_shortage();
    return has_grown;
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
