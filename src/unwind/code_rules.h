// These functions find unwind rules for code that has no unwind data, by reading its instructions.
//
// Trusting the frame pointer instead would skip the caller of every prologue, epilogue and
// frameless leaf, and some interpreters run in frameless leaves.
#pragma once

#include "arch/common/arch.h"
#include "unwind/table.h"
#include "unwind/walker.h"

enum { LARGEST_TRACED_FUNCTION = 1 << 20 };

// Reads on from `pc`, and sets the site's `source`, `rule` and `has_frame`. False if the code
// showed nothing, so that the frame pointer is only a hope.
bool infer_rule(const struct arch *arch, struct code_site *site, struct code_reader *reader,
                uint64_t pc, bool is_return_address);
// Follows a function from its entry. That reaches what reading ahead cannot: endless loops,
// switches, and functions that never return. But it costs a pass over the whole function.
//
// The table is empty if the code contradicts itself, as when it is only a fragment of a function.
// Unless `is_surely_entry`, so it is if nothing shows that the code starts a function.
void trace_function(const struct arch *arch, struct unwind_table *table, struct span code,
                    uint64_t address, bool is_surely_entry);
