// A stripped runtime lacks the symbols of its variables and the layouts of its structures. But its
// exported functions use both, so this reads them from the code of those.
#pragma once

#include "arch/common/arch.h"
#include "symbols/module.h"

struct function_uses {
    address_list data;    // see `data_operand` in struct arch; in order
    uint64_t tail_callee; // the target of the jump that leaves it, or 0
};

// Reads the function at `address`, which may be 0, as far as its jumps lead forwards.
void function_uses_init(struct function_uses *uses, const struct module *module, uint64_t address);
void function_uses_deinit(struct function_uses *uses);
