// This header indexes the kernel's function names, from /proc/kallsyms or a copy of it.
#pragma once

#include "base/buffer.h"
#include "symbols/symbol_index.h"

struct kernel_symbols {
    struct buffer text; // holds the names
    struct symbol_index index;
    const char *anchor; // if this names a symbol, parsing finds its address
    uint64_t anchor_address;
};

// Indexes the listing in `symbols->text`. The index stays empty if the kernel hid the addresses,
// or if memory runs out, which counts as a shortage.
void kernel_symbols_parse(struct kernel_symbols *symbols);
void kernel_symbols_deinit(struct kernel_symbols *symbols);
// "[kernel]", or the loadable module that holds the symbol, such as "[ext4]".
struct span kernel_symbol_module(const struct symbol *symbol);
