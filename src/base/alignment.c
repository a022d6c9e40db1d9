#include "base/alignment.h"

enum { MOST_WORDS = 1 << 24 };

// The usual table of lengths, as one bit for each cell: it is 0 where the length grows along a row.
struct table {
    const uint32_t *old, *new;
    size_t old_count, new_count, row_words;
    uint64_t *rows;
};

static bool grows_at(const struct table *table, size_t new_count, size_t old_index)
{
    return !(table->rows[new_count * table->row_words + old_index / 64] >> old_index % 64 & 1);
}

// One addition carries a whole row forward, as Allison and Dix showed.
static void fill(struct table *table)
{
    size_t words = table->row_words;
    uint32_t limit = 0;
    for (size_t i = 0; i < table->old_count; i++)
        limit = MAX(limit, table->old[i] + 1);
    // Where each item occurs, as a chain.
    AUTO_FREE uint32_t *first = memory_zeroed(limit, sizeof *first);
    AUTO_FREE uint32_t *next = memory_zeroed(table->old_count, sizeof *next);
    for (uint32_t i = 0; i < table->old_count; i++) {
        next[i] = first[table->old[i]];
        first[table->old[i]] = i + 1;
    }
    AUTO_FREE uint64_t *equal = memory_zeroed(words, sizeof *equal);
    memset(table->rows, 0xff, words * sizeof *table->rows);
    for (size_t j = 0; j < table->new_count; j++) {
        memset(equal, 0, words * sizeof *equal);
        for (uint32_t i = table->new[j] < limit ? first[table->new[j]] : 0; i; i = next[i - 1])
            equal[(i - 1) / 64] |= UINT64_C(1) << (i - 1) % 64;
        uint64_t *above = table->rows + j * words, *row = above + words;
        bool carry = false;
        for (size_t word = 0; word < words; word++) {
            uint64_t sum;
            bool overflows = __builtin_add_overflow(above[word], above[word] & equal[word], &sum);
            carry = __builtin_add_overflow(sum, carry, &sum) || overflows;
            row[word] = sum | (above[word] & ~equal[word]);
        }
    }
}

bool alignment_find(const number_list *old, const number_list *new, number_list *matches)
{
    matches->count = 0;
    for (size_t i = 0; i < old->count; i++)
        vec_push(matches, UNMATCHED);
    size_t start = 0, old_end = old->count, new_end = new->count;
    for (; start < old_end && start < new_end && old->items[start] == new->items[start]; start++)
        matches->items[start] = (uint32_t)start;
    while (start < old_end && start < new_end && old->items[old_end - 1] == new->items[new_end - 1])
        matches->items[--old_end] = (uint32_t)--new_end;
    if (start == old_end || start == new_end)
        return true;

    struct table table = {old->items + start, new->items + start, old_end - start, new_end - start,
                          .row_words = (old_end - start) / 64 + 1};
    if (table.row_words * table.new_count > MOST_WORDS)
        return false;
    AUTO_FREE uint64_t *rows = table.rows =
        memory_zeroed(table.row_words * (table.new_count + 1), sizeof *rows);
    fill(&table);
    for (size_t i = table.old_count, j = table.new_count; i && j;) {
        if (!grows_at(&table, j, i - 1))
            i--;
        else if (grows_at(&table, --j, i - 1))
            continue;
        else
            matches->items[start + --i] = (uint32_t)(start + j);
    }
    return true;
}
