// Builtins are the machine code that comes in V8's binary, as one block. These functions name them
// where symbols cannot: in a stripped binary, and in a copy of the block, which V8 may put beside
// its generated code.
#pragma once

#include "runtimes/node/heap.h"

struct builtin {
    uint32_t offset, size, index;
};

// Set the first two and zero the rest.
struct builtins {
    struct v8_heap *heap;
    uint64_t bias;
    bool has_table;
    VEC(struct builtin) table; // in order
    VEC(uint64_t) blocks;      // where each starts
    struct map searched;       // the areas of memory in which none does
};

void builtins_deinit(struct builtins *builtins);
// NULL if the address is in none. Unless `may_search`, only the blocks found so far are looked at.
const struct builtin *builtins_find(struct builtins *builtins, uint64_t address, bool may_search,
                                    uint64_t *start);
// Appends it as V8 would announce it.
bool builtins_append_name(struct builtins *builtins, const struct builtin *builtin,
                          struct buffer *name);
