// These are three constant tables in V8's binary, which it does not export. A stripped binary is
// searched for them, by the way that each begins.
#pragma once

#include "symbols/module.h"

enum { BYTECODE_SCALES = 3, MOST_BYTECODES = 256 };

// A table that was not found is all zeros. Addresses are the file's own.
struct binary_tables {
    // By the scale of its operands, and then by the bytecode.
    uint8_t bytecode_sizes[BYTECODE_SCALES][MOST_BYTECODES];
    // An entry for each builtin, which begins with a pointer to its name.
    uint64_t builtin_names;
    // Another, which begins with its offset in the block of all builtins, and its size.
    uint64_t builtin_places;
    uint32_t place_size;
};

void binary_tables_find(struct binary_tables *tables, const struct module *module);

enum { BUILTIN_ALIGNMENT = 32 }; // or twice that, depending on the processor

// The first builtin is at 0, and each follows the last after at least one byte of padding.
bool builtin_may_follow(uint64_t previous_end, uint32_t offset);
