// Many of HotSpot's stubs share one blob. A list that only the symbol table leads to names each.
#pragma once

#include "runtimes/hotspot/code_cache.h"

// All zeros is an empty one.
struct stubs {
    VEC(struct code_blob) all;
    uint64_t first_entry; // of the list, when it was read
};

void stubs_deinit(struct stubs *stubs);
// Narrows `blob` to the stub around an address, if there is one. `list` is the list's variable.
void stubs_narrow(struct stubs *stubs, struct hotspot *vm, uint64_t list, uint64_t address,
                  struct code_blob *blob);
