// This header gives allocation, scope-based clean-up and growable arrays.
//
// An allocation never fails as far as its caller can see. When memory runs out, control leaves for
// the innermost ON_OUT_OF_MEMORY of the thread, which turns that into the error of a whole
// operation: a command, a recording, or a call of libjitscope's. A container that could not grow
// is left as it was, so it can still be freed.
//
// A size that a target chose must not end the recording. Those are reserved with
// vec_try_reserve(), or parsed under an ON_OUT_OF_MEMORY of their own. What is then left out is
// counted as a shortage, and each command reports that.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))
#define AUTO_FREE CLEANUP(memory_free_pointee)
// The struct of which `pointer` points to a member.
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
// -1, 0 or 1, for sorting.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Whether there is a limit on the address space, as `ulimit -v` sets.
bool memory_is_limited(void);
// Fails unless that limit leaves this much to map.
void memory_require_room(size_t size);
// Grows the main thread's stack ahead of need. Once the heap has used such a limit up, a stack that
// had to grow would end the process with SIGSEGV.
void memory_reserve_stack(void);
// For a command that ends soon: the heap takes huge pages and keeps what is freed, which spares it
// most of its page faults.
void memory_prefer_speed(void);
NEVER_NULL void *memory_zeroed(size_t count, size_t size);
// The copy is followed by a NUL, so that text can be copied with it too.
NEVER_NULL void *memory_copy(const void *data, size_t size);
NEVER_NULL __attribute__((format(printf, 1, 2))) char *memory_format(const char *format, ...);

// Leaves for the innermost ON_OUT_OF_MEMORY. It also serves where another library ran out.
_Noreturn void memory_fail(void);
// For a library that hides its failures, or gives them no code: clear errno, call it, and then
// this.
void memory_check_errno(void);
void memory_note_shortage(void);
unsigned memory_shortage_count(void);

struct memory_guard {
    jmp_buf handler;
    struct memory_guard *outer;
};

bool memory_guard_enter(struct memory_guard *guard);
void memory_guard_leave(struct memory_guard *guard);

// Runs the statement after it if memory runs out in the rest of the block. That statement must
// leave the block. Variables declared before this are cleaned up as usual, but later ones and those
// of the functions in between are not, so whatever must not leak has to belong to the former.
// A statement that only frees something passes the failure on with memory_fail().
#define ON_OUT_OF_MEMORY                                                                           \
    CLEANUP(memory_guard_leave) struct memory_guard guard_;                                        \
    if (!memory_guard_enter(&guard_) || setjmp(guard_.handler))

static inline void memory_free_pointee(void *pointer_address)
{
    free(*(void **)pointer_address);
}

// A growable array. All zeros is an empty one. Growing it moves its items.
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void vec_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);
MUST_CHECK bool vec_try_grow(void *items_address, size_t *capacity, size_t wanted,
                             size_t item_size);
void vec_sort_items(void *items, size_t count, size_t item_size,
                    int (*compare)(const void *, const void *));

#define vec_reserve(vec, wanted)                                                                   \
    ((vec)->items && (wanted) <= (vec)->capacity                                                   \
         ? (void)0                                                                                 \
         : vec_grow(&(vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))

// False, with errno set and a shortage counted, if there is not that much memory.
#define vec_try_reserve(vec, wanted)                                                               \
    (((vec)->items && (wanted) <= (vec)->capacity) ||                                              \
     vec_try_grow(&(vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))

#define vec_insert(vec, index, ...)                                                                \
    do {                                                                                           \
        __typeof__(*(vec)->items) new_item_ = (__VA_ARGS__);                                       \
        size_t at_ = (index);                                                                      \
        vec_reserve(vec, (vec)->count + 1);                                                        \
        if (at_ < (vec)->count)                                                                    \
            memmove(&(vec)->items[at_ + 1], &(vec)->items[at_],                                    \
                    ((vec)->count - at_) * sizeof new_item_);                                      \
        (vec)->items[at_] = new_item_;                                                             \
        (vec)->count++;                                                                            \
    } while (0)

// Appends zeros, as needed to have `wanted` items.
#define vec_extend(vec, wanted)                                                                    \
    do {                                                                                           \
        size_t wanted_ = (wanted);                                                                 \
        if (wanted_ > (vec)->count) {                                                              \
            vec_reserve(vec, wanted_);                                                             \
            memset(&(vec)->items[(vec)->count], 0,                                                 \
                   (wanted_ - (vec)->count) * sizeof *(vec)->items);                               \
            (vec)->count = wanted_;                                                                \
        }                                                                                          \
    } while (0)

#define vec_reverse_from(vec, first)                                                               \
    for (size_t low_ = (first), high_ = (vec)->count; low_ + 1 < high_; low_++, high_--) {         \
        __typeof__(*(vec)->items) swapped_ = (vec)->items[low_];                                   \
        (vec)->items[low_] = (vec)->items[high_ - 1];                                              \
        (vec)->items[high_ - 1] = swapped_;                                                        \
    }

#define vec_drop_first(vec, dropped)                                                               \
    do {                                                                                           \
        size_t dropped_ = (dropped);                                                               \
        (vec)->count -= dropped_;                                                                  \
        memmove((vec)->items, (vec)->items + dropped_, (vec)->count * sizeof *(vec)->items);       \
    } while (0)

#define vec_push(vec, ...) vec_insert(vec, (vec)->count, __VA_ARGS__)
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_sort(vec, compare)                                                                     \
    vec_sort_items((vec)->items, (vec)->count, sizeof *(vec)->items, compare)
#define vec_deinit(vec) (free((vec)->items), memset(vec, 0, sizeof *(vec)))

#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

// How many items have `field` <= `value`, in a vector sorted by that field.
#define vec_count_up_to(vec, field, value)                                                         \
    ({                                                                                             \
        size_t low_ = 0, high_ = (vec)->count;                                                     \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vec)->items[middle_].field <= (value))                                            \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
