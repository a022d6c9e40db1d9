// These functions find and name compiled WebAssembly. It lies outside V8's heap, in a C++ object
// for each module, which only a frame leads to. That object's layout depends on the build, so its
// lists are recognised by their shape, and by their entries pointing back to it.
#pragma once

#include "runtimes/node/heap.h"

struct wasm_code {
    uint64_t start, size;
    uint64_t object, module; // the addresses of its WasmCode and its NativeModule
    uint32_t index;
    uint8_t flags;
};

struct wasm_module;

// Set the first and zero the rest.
struct wasm_modules {
    struct v8_heap *heap;
    VEC(struct wasm_module *) known; // the newest last
};

void wasm_modules_clear(struct wasm_modules *modules);
// Returns whether the pointer is to an instance of a module that was not known.
bool wasm_modules_add(struct wasm_modules *modules, uint64_t instance);
bool wasm_code_find(struct wasm_modules *modules, uint64_t address, struct wasm_code *code);
// Whether V8 still has it.
bool wasm_code_exists(struct wasm_modules *modules, const struct wasm_code *code);
// Appends it as V8 would announce it.
void wasm_code_append_name(struct wasm_modules *modules, const struct wasm_code *code,
                           struct buffer *name);
