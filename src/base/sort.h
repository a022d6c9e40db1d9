// This header sorts by a 64-bit field, for the large tables on which qsort() is several times
// slower.
#pragma once

#include "base/memory.h"

#include <stdint.h>

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset);

#define vec_sort_by(vec, field)                                                                    \
    sort_by_key((vec)->items, (vec)->count, sizeof *(vec)->items,                                  \
                _Generic((vec)->items->field, uint64_t                                             \
                         : offsetof(__typeof__(*(vec)->items), field)))
