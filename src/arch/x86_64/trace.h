// This function follows a function's code from its entry, and keeps track of rsp and rbp.
#pragma once

#include "arch/common/arch.h"

void x86_trace_function(struct span code, uint64_t address, bool is_surely_entry,
                        rule_visitor *visit, void *context);
