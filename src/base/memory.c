#include "base/memory.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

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

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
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
    items = checked(reallocarray(items, grown, item_size));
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
