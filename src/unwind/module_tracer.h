// A tracer finds rules for a module's code that has no unwind data, by following a function from
// its start. Where there are no symbols either, a function starts wherever something calls.
#pragma once

#include "symbols/module.h"
#include "unwind/table.h"

struct called_address {
    uint64_t address;
};

// All zeros is a new one.
struct module_tracer {
    bool has_searched;
    VEC(struct called_address) called; // in order
    struct unwind_table last;          // of the last function
};

void module_tracer_deinit(struct module_tracer *tracer);
// NULL if there is none. The rule lasts until the next call.
const struct frame_rule *module_tracer_find(struct module_tracer *tracer, struct module *module,
                                            uint64_t address);
