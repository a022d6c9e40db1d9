// A module's unwind rows are made a function at a time. Stacks pass through few of a large module's
// functions, and making all of its rows would hold up the first sample.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "unwind/table.h"

// All zeros is one without rows.
struct module_tables {
    struct buffer bytes; // of the section
    struct eh_frame_reader reader;
    eh_frame_fdes functions;
    struct map made; // tables, by the function's index
};

// The section is in `tables->bytes`.
void module_tables_list(struct module_tables *tables, struct eh_frame section);
void module_tables_deinit(struct module_tables *tables);
// A table that has the rows around this address, if any does. It lasts as long as `tables`.
const struct unwind_table *module_tables_at(struct module_tables *tables, uint64_t address);
// Makes one table of all the rows, which is the caller's.
void module_tables_join(struct module_tables *tables, struct unwind_table *whole);
