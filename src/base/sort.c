#include "base/sort.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct keyed {
    uint64_t key;
    size_t index;
};

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, int shift)
{
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    for (size_t digit = DIGITS, end = count; digit-- > 0;)
        places[digit] = end -= places[digit];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

static uint64_t key_at(const char *field)
{
    uint64_t key;
    memcpy(&key, field, sizeof key);
    return key;
}

static int by_key(const void *left, const void *right, void *key_offset)
{
    return COMPARE(key_at((const char *)left + *(size_t *)key_offset),
                   key_at((const char *)right + *(size_t *)key_offset));
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
    char *bytes = items;
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        const char *field = bytes + i * item_size + key_offset;
        varying_bits |= key_at(field) ^ key_at(field - item_size);
        is_sorted &= key_at(field) >= key_at(field - item_size);
    }
    if (is_sorted)
        return;
    AUTO_FREE struct keyed *both = count >= DIGITS ? calloc(2 * count, sizeof *both) : NULL;
    AUTO_FREE char *copy = both ? malloc(count * item_size) : NULL;
    if (!copy) {
        qsort_r(items, count, item_size, by_key, &key_offset);
        return;
    }
    struct keyed *keys = both, *spare = both + count;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct keyed){key_at(bytes + i * item_size + key_offset), i};
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((varying_bits >> shift) % DIGITS))
            continue;
        struct keyed *sorted = spare;
        sort_by_digit(keys, sorted, count, shift);
        spare = keys;
        keys = sorted;
    }
    memcpy(copy, items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * item_size, copy + keys[i].index * item_size, item_size);
}
