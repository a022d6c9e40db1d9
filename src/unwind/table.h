// An unwind table gives, for a module or one JIT function, the rule that holds from each address
// on. A row is 8 bytes, since even a large program has only a few hundred distinct rules.
#pragma once

#include "base/interner.h"
#include "formats/eh_frame.h"

struct unwind_row {
    uint32_t offset;    // from `base`
    uint32_t rule : 31; // an id in `rules`, or 0 in a gap between functions
    uint32_t starts_function : 1;
};

struct unwind_table {
    uint64_t base;
    VEC(struct unwind_row) rows;
    struct interner rules;
};

// Builds the rows of those functions in `section` that start in [start, start + size).
void unwind_table_init(struct unwind_table *table, struct eh_frame section, uint64_t start,
                       uint64_t size);
// The same for `count` functions that the reader has listed.
void unwind_table_init_listed(struct unwind_table *table, struct eh_frame_reader *reader,
                              const struct eh_frame_fde *functions, size_t count);
// For a table that is built by hand, from zeros and a `base`, in order. NULL starts a gap.
void unwind_table_add(struct unwind_table *table, uint64_t address, const struct frame_rule *rule);
void unwind_table_deinit(struct unwind_table *table);
// NULL where the table has no usable rule.
const struct frame_rule *unwind_table_find(const struct unwind_table *table, uint64_t address);
// The rule that holds for most of the function that starts here, or NULL.
const struct frame_rule *unwind_table_find_body(const struct unwind_table *table, uint64_t start);
// The extent of the function around an address. It is known even where symbols are stripped.
bool unwind_table_find_function(const struct unwind_table *table, uint64_t address, uint64_t *start,
                                uint64_t *size);
