// A line table gives the source of one generated function, wherever that was learned. The text is
// borrowed.
#pragma once

#include "base/memory.h"
#include "base/span.h"

#include <stdint.h>

// Where a function is written. Only DWARF says that, and either part may be missing.
struct definition {
    struct span file;
    uint32_t line;
};

// Calls are numbered from 1, and 0 is the function itself.
struct inlined_call {
    struct span name;
    struct span file; // where the call is,
    uint32_t line;
    uint32_t caller; // and in which earlier call
    struct definition definition;
};

// Holds from its address up to the next entry's.
struct source_line {
    uint64_t address;
    uint32_t line; // 0 for code that has none
    uint32_t column;
    struct span file;
    uint32_t call;        // the innermost
    bool file_is_damaged; // its first bytes are junk
    bool has_filler_line; // the code has no line, and `line` is a neighbour's, given to suit perf
};

typedef VEC(struct source_line) source_lines;

struct code_remark {
    uint32_t offset, size;
    struct span text;
};

// All zeros is an empty one.
struct line_table {
    source_lines lines;
    VEC(struct inlined_call) calls;
    VEC(struct code_remark) remarks;
    struct span tier;
    struct definition definition;
    bool is_coarse; // it has entries only at calls and at the ends of loops
};

static inline uint32_t source_line_number(const struct source_line *entry)
{
    return entry->has_filler_line ? 0 : entry->line;
}

static inline void line_table_clear(struct line_table *table)
{
    table->lines.count = table->calls.count = table->remarks.count = table->tier.size = 0;
    table->is_coarse = false;
    table->definition = (struct definition){0};
}

static inline void line_table_deinit(struct line_table *table)
{
    vec_deinit(&table->lines);
    vec_deinit(&table->calls);
    vec_deinit(&table->remarks);
}
