// A map is a hash table from any 64-bit key to a non-zero 64-bit value or a pointer. All zeros is
// empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    union {
        uint64_t value; // 0 marks a free slot
        void *pointer;
    };
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

void map_deinit(struct map *map);
// 0 or NULL where the key is absent.
uint64_t map_get(const struct map *map, uint64_t key);
void *map_get_pointer(const struct map *map, uint64_t key);
// Setting a key to 0 or NULL does nothing.
void map_set(struct map *map, uint64_t key, uint64_t value);
void map_set_pointer(struct map *map, uint64_t key, void *pointer);
// After this, setting one key cannot run out of memory.
void map_make_room(struct map *map);
void map_remove(struct map *map, uint64_t key);
// Starts loading the key's slot into the cache.
void map_prefetch(const struct map *map, uint64_t key);

static inline uint64_t map_pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

// Visits the used slots in no particular order. The map must not change meanwhile.
#define map_each(slot, map)                                                                        \
    for (struct map_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity;      \
         slot++)                                                                                   \
        if (slot->value)
