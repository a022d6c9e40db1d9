// These functions find the machine code that V8 keeps in its heap, and describe it: JavaScript of
// every tier above the interpreter, regular expressions, and a few stubs.
#pragma once

#include "runtimes/node/functions.h"

enum heap_code_kind {
    KIND_STUB,
    KIND_INTERPRETER, // a copy of the trampoline, which V8 makes when it is to announce functions
    KIND_REGEXP,
    KIND_BASELINE,
    KIND_MAGLEV,
    KIND_TURBOFAN,
};

struct heap_code {
    uint64_t start, size; // of its instructions
    enum heap_code_kind kind;
    // Pointers. The details are deoptimisation data, or baseline code's bytecode.
    uint64_t object, details, positions;
    // A SharedFunctionInfo, or a regular expression's source. Only most optimised code points to
    // its owner, so for the rest it is 0 until a frame has shown it.
    uint64_t owner;
    struct js_origin origin; // of its function, once it has been described
    bool takes_over_loop;
};

// What a description borrows from. All zeros is an empty one.
struct description_storage {
    struct buffer name, bytes, eh_frame;
    struct interner call_names;
    struct line_table lines;
};

void description_storage_deinit(struct description_storage *storage);

bool heap_code_find(struct v8_heap *heap, uint64_t address, struct heap_code *code);

// Whether the frame is one of this code's owner. If so, the code has its owner from then on.
bool heap_code_is_in_frame(struct v8_heap *heap, struct heap_code *code,
                           const struct vm_frame *frame);
// The SharedFunctionInfo of an inlined call, counting from 1, or the owner for 0. Else 0.
uint64_t heap_code_function_of_call(struct v8_heap *heap, const struct heap_code *code,
                                    uint32_t call);
// Fills in the storage's name and lines.
bool heap_code_describe(struct scripts *scripts, struct heap_code *code,
                        struct description_storage *storage);
