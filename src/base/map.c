#include "base/map.h"

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t key)
{
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    return (key ^ key >> 29) & (map->capacity - 1);
}

// The key's slot, or the free one where it belongs.
static struct map_slot *probe(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

void map_make_room(struct map *map)
{
    if (map->count * 4 < map->capacity * 3)
        return;
    struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 8)};
    grown.slots = memory_zeroed(grown.capacity, sizeof *grown.slots);
    map_each (slot, map)
        *probe(&grown, slot->key) = *slot;
    free(map->slots);
    *map = grown;
}

static void store(struct map *map, struct map_slot entry)
{
    map_make_room(map);
    struct map_slot *slot = probe(map, entry.key);
    map->count += !slot->value;
    *slot = entry;
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : 0;
}

void *map_get_pointer(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->pointer : NULL;
}

void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->slots[home_of(map, key)]);
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
    if (value)
        store(map, (struct map_slot){.key = key, .value = value});
}

void map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
    if (pointer)
        store(map, (struct map_slot){.key = key, .pointer = pointer});
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    // Later members of the run move back over the hole, so that no probe stops short.
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->slots);
    for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
        size_t home = home_of(map, map->slots[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole] = (struct map_slot){0};
    map->count--;
}
