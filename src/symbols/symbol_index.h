// A symbol index holds functions sorted by address. An address outside every symbol has no name: it
// never takes the name of the symbol before it.
#pragma once

#include "base/memory.h"

#include <stdint.h>

struct symbol {
    uint64_t address;
    const char *name; // not owned; NULL for a mere boundary
    uint32_t size;
    uint8_t rank;    // of several names for one address, the lowest is kept
    bool open_ended; // `size` is only a bound: it ends where the next symbol starts
};

struct symbol_index {
    VEC(struct symbol) symbols;
};

void symbol_index_deinit(struct symbol_index *index);
// Call after adding to `symbols` and before looking anything up.
void symbol_index_sort(struct symbol_index *index);
// Adds a few symbols to a sorted index, far faster than sorting it again would.
void symbol_index_merge(struct symbol_index *index, struct symbol_index *added);
const struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t address);
// Linear in the number of symbols.
const struct symbol *symbol_index_find_name(const struct symbol_index *index, const char *name);
