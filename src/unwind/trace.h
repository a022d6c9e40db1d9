// Makes unwind rows for a function that has none, by following its code from its entry and keeping
// track of the stack pointer and of rbp.
//
// This reaches what reading ahead (infer.h) cannot: endless loops, switches, and functions that
// never return. But it needs the entry, and costs a pass over the whole function.
#pragma once

#include "unwind/table.h"

enum { LARGEST_TRACED_FUNCTION = 1 << 20 };

// The table is empty if the code contradicts itself, as when it is only a fragment of a function.
// Unless `is_surely_entry`, so it is if nothing shows that the code starts a function.
void trace_function(struct unwind_table *table, struct span code, uint64_t address,
                    bool is_surely_entry);
