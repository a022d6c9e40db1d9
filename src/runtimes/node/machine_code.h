// This is the machine code of one VM that samples have met, of every kind, and when it was there.
//
// Memory is read some milliseconds after a sample, and meanwhile the collector may have moved the
// code or freed it. So a frame is given to a piece of code only if no collection came in between,
// or if the code was there both before the sample and after it, or if the frame names its function.
#pragma once

#include "runtimes/node/builtins.h"
#include "runtimes/node/collections.h"
#include "runtimes/node/heap_code.h"
#include "runtimes/node/wasm_code.h"

enum code_family { FAMILY_HEAP, FAMILY_WASM, FAMILY_BUILTIN };

struct known_code {
    struct vm_code range;
    enum code_family family;
    union {
        struct heap_code in_heap;
        struct wasm_code wasm;
        struct builtin builtin;
    };
    uint64_t held_from, held_until; // it was there all that time
    // Dead code looks alive until its place is used again, so only a sample shows that it has
    // outlived a collection. This is the time of the last one.
    uint64_t ran_at;
    uint64_t unproven_from; // unless it has had another owner since then
    uint64_t gone_at;       // when it was found gone, or 0
    uint64_t last_owner;    // what the last frame that was given to it had for that
    bool is_described;
};

struct code_start {
    uint64_t address;
    struct known_code *code;
};

struct machine_code {
    struct scripts *scripts;
    struct collections *collections;
    struct builtins builtins;
    struct wasm_modules wasm;
    uint64_t module_added_at;
    struct map by_identity;
    VEC(struct code_start) present; // in order
    struct known_code *last_found;  // NULL if the last search found nothing
    struct description_storage storage;
};

void machine_code_init(struct machine_code *all, struct scripts *scripts,
                       struct collections *collections, uint64_t bias);
void machine_code_deinit(struct machine_code *all);
// These three are the reader's find_code(), describe_code() and check_code().
bool machine_code_find(struct machine_code *all, uint64_t address, bool is_in_module,
                       struct vm_code *range);
bool machine_code_describe_last(struct machine_code *all, struct jit_description *description);
enum code_check machine_code_check(struct machine_code *all, uint64_t identity,
                                   const struct vm_frame *frame, uint64_t time);
