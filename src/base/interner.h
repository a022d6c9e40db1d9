// An interner gives each distinct run of bytes a small id, counting from 1. The empty run is 0. It
// serves for strings, and for structs without padding used as keys. All zeros is empty.
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "base/span.h"

struct interner {
    VEC(struct span) runs; // owned, and each followed by a NUL
    struct map ids;
};

void interner_deinit(struct interner *interner);
uint32_t interner_add(struct interner *interner, struct span bytes);
// 0 if they were never added.
uint32_t interner_find(const struct interner *interner, struct span bytes);
// The bytes stay where they are for the interner's life.
struct span interner_get(const struct interner *interner, uint32_t id);
uint64_t hash_bytes(struct span bytes);

// One more than the highest id.
static inline size_t interner_limit(const struct interner *interner)
{
    return interner->runs.count + 1;
}
