// These functions decode V8's tables of positions, which say where in a script each part of some
// bytecode or machine code comes from.
#pragma once

#include "runtimes/node/layout.h"

// Holds from its offset up to the next entry's.
struct code_position_entry {
    uint32_t offset;
    uint32_t position; // in the script, or NO_POSITION
    uint32_t call;     // the inlined call that it is in, counting from 1; or 0
};

#define NO_POSITION UINT32_MAX

typedef VEC(struct code_position_entry) position_table;

// It comes after the call that its site is in.
struct inlined_function {
    struct code_position_entry site;
    uint64_t shared;
};

typedef VEC(struct inlined_function) inlined_functions;

static inline void position_table_deinit(position_table *table)
{
    vec_deinit(table);
}

// V8's SourcePosition. The result has no offset.
struct code_position_entry positions_unpack(uint64_t packed);
// The table is left empty if the bytes are not one for code of that size.
void positions_decode(const struct v8_version *version, struct span bytes, uint32_t code_size,
                      position_table *table);
// Turns a table for bytecode into one for the baseline code that was made from it. `lengths` are
// those of the code for the prologue and for each bytecode. It is emptied if they do not match.
void positions_move_to_baseline(const struct binary_tables *tables, struct span bytecode,
                                struct span lengths, position_table *table);
