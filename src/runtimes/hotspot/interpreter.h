// HotSpot generates its interpreter as it starts, in small pieces that it calls codelets. These
// functions find the one around an address.
#pragma once

#include "runtimes/hotspot/structs.h"

struct codelet {
    uint64_t header, start, size;
};

// All zeros is an empty one.
struct interpreter {
    VEC(struct codelet) codelets;
};

// False until the JVM has generated it.
bool interpreter_init(struct interpreter *interpreter, struct hotspot *vm);
void interpreter_deinit(struct interpreter *interpreter);
const struct codelet *interpreter_find(const struct interpreter *interpreter, uint64_t address);
bool codelet_is_method_entry(const struct codelet *codelet, struct hotspot *vm);
