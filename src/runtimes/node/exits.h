// Optimised code leaves for the interpreter through exits at its end, one for each check. These
// functions read what its relocation data says about each: the reason, and the place in the source.
#pragma once

#include "runtimes/node/heap_code.h"

struct code_exit {
    uint32_t position, call; // as in a struct code_position_entry
    int reason;
};

// Finds the exit whose last byte is at `offset`. `relocations` are in the order of their bytes.
bool exits_find(const struct v8_version *version, struct span relocations, uint64_t offset,
                struct code_exit *found);
// Fills in what it can, given the address. `name` is storage.
void exits_describe(struct scripts *scripts, struct vm_deoptimization *deoptimization,
                    struct buffer *name);
