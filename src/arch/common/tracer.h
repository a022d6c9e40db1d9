// The tracer follows a function from its entry along every branch: see unwind/code_rules.h.
#pragma once

#include "arch/common/traced_frame.h"

void tracer_run(const struct frame_model *model, struct span code, uint64_t address,
                bool is_surely_entry, rule_visitor *visit, void *context);
