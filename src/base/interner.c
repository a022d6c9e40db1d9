#include "base/interner.h"

static uint64_t add_to_hash(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(struct span bytes)
{
    uint64_t hash = bytes.size, word = 0;
    if (bytes.size < sizeof word) {
        for (size_t i = 0; i < bytes.size; i++)
            word = word << 8 | (uint8_t)bytes.data[i];
        return add_to_hash(hash, word);
    }
    // The last word overlaps the one before it, since a copy of varying size would take a call.
    for (size_t offset = 0; offset < bytes.size; offset += sizeof word) {
        memcpy(&word, bytes.data + MIN(offset, bytes.size - sizeof word), sizeof word);
        hash = add_to_hash(hash, word);
    }
    return hash;
}

void interner_deinit(struct interner *interner)
{
    vec_each (run, &interner->runs)
        free((void *)run->data);
    vec_deinit(&interner->runs);
    map_deinit(&interner->ids);
}

// Two runs with one hash take consecutive keys. Leaves `key` at the run's, or at a free one.
static uint32_t probe(const struct interner *interner, struct span bytes, uint64_t *key)
{
    uint32_t id;
    for (*key = hash_bytes(bytes); (id = (uint32_t)map_get(&interner->ids, *key)); ++*key) {
        if (span_same(interner_get(interner, id), bytes))
            break;
    }
    return id;
}

uint32_t interner_find(const struct interner *interner, struct span bytes)
{
    return probe(interner, bytes, &(uint64_t){0});
}

uint32_t interner_add(struct interner *interner, struct span bytes)
{
    uint64_t key;
    uint32_t id = probe(interner, bytes, &key);
    if (id || !bytes.size)
        return id;
    // The copy is made last, so that nothing can fail while it has no owner.
    vec_reserve(&interner->runs, interner->runs.count + 1);
    map_make_room(&interner->ids);
    vec_push(&interner->runs, (struct span){memory_copy(bytes.data, bytes.size), bytes.size});
    map_set(&interner->ids, key, interner->runs.count);
    return (uint32_t)interner->runs.count;
}

struct span interner_get(const struct interner *interner, uint32_t id)
{
    return id && id <= interner->runs.count ? interner->runs.items[id - 1] : span_of("");
}
