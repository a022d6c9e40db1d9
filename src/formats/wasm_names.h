// This parser takes the names of functions from a WebAssembly binary: those in its name section, or
// else those under which it exports them.
#pragma once

#include "base/interner.h"

#define WASM_FIRST_WORD UINT64_C(0x16d736100) // "\0asm", and version 1

// All zeros is an empty one.
struct wasm_names {
    struct interner texts;
    struct map ids; // by the function's index
};

// Takes what it can from a damaged binary.
void wasm_names_parse(struct wasm_names *names, struct span binary);
void wasm_names_deinit(struct wasm_names *names);
// Empty if it has none.
struct span wasm_names_find(const struct wasm_names *names, uint32_t function);
