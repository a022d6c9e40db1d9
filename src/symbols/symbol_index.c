#include "symbols/symbol_index.h"

#include "base/sort.h"

// Assembly code nests symbols, so the one that covers an address may be a few places back.
enum { NESTING_SEARCHED = 8 };

static bool is_better_name(const struct symbol *a, const struct symbol *b)
{
    if (!a->name || !b->name)
        return a->name;
    if (a->open_ended != b->open_ended)
        return b->open_ended;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    size_t underscores_a = strspn(a->name, "_"), underscores_b = strspn(b->name, "_");
    if (underscores_a != underscores_b)
        return underscores_a < underscores_b;
    size_t length_a = strcspn(a->name, "@"), length_b = strcspn(b->name, "@");
    return length_a != length_b ? length_a < length_b : strcmp(a->name, b->name) < 0;
}

void symbol_index_deinit(struct symbol_index *index)
{
    vec_deinit(&index->symbols);
}

void symbol_index_sort(struct symbol_index *index)
{
    vec_sort_by(&index->symbols, address);
    size_t kept = 0;
    vec_each (symbol, &index->symbols) {
        struct symbol *previous = kept ? &index->symbols.items[kept - 1] : NULL;
        if (previous && previous->address == symbol->address) {
            if (is_better_name(symbol, previous))
                *previous = *symbol;
            continue;
        }
        uint64_t gap = previous ? symbol->address - previous->address : 0;
        if (previous && previous->open_ended)
            previous->size = (uint32_t)MIN(previous->size, gap);
        else if (previous && symbol->open_ended && gap < previous->size)
            continue; // a label inside a function
        index->symbols.items[kept++] = *symbol;
    }
    index->symbols.count = kept;
}

void symbol_index_merge(struct symbol_index *index, struct symbol_index *added)
{
    vec_sort_by(&added->symbols, address);
    size_t old = index->symbols.count, new = added->symbols.count;
    vec_reserve(&index->symbols, old + new);
    struct symbol *items = index->symbols.items;
    index->symbols.count = old + new;
    while (new) {
        struct symbol *last = &items[old + new - 1];
        bool from_old = old && items[old - 1].address > added->symbols.items[new - 1].address;
        *last = from_old ? items[--old] : added->symbols.items[--new];
    }
    symbol_index_sort(index);
}

const struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t address)
{
    size_t count = vec_count_up_to(&index->symbols, address, address);
    for (size_t back = 1; back <= MIN(count, NESTING_SEARCHED); back++) {
        const struct symbol *symbol = &index->symbols.items[count - back];
        if (symbol->name && address - symbol->address < symbol->size)
            return symbol;
    }
    return NULL;
}

const struct symbol *symbol_index_find_name(const struct symbol_index *index, const char *name)
{
    size_t length = strlen(name);
    vec_each (symbol, &index->symbols) {
        if (symbol->name && strncmp(symbol->name, name, length) == 0 &&
            (symbol->name[length] == '\0' || symbol->name[length] == '@'))
            return symbol;
    }
    return NULL;
}
