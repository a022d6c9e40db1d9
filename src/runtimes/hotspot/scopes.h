// These functions read a compiled method's lines and inlined calls. HotSpot keeps them as a list of
// positions in the code, each with a chain of scopes: a method, and an index in its bytecode.
#pragma once

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/methods.h"

// All zeros is ready for use.
struct scope_reader {
    struct map methods; // by address
    uint64_t methods_read_at;
    struct buffer positions, scopes; // of the last compiled method
};

// Where a compiled method keeps them, and the methods that they refer to by number.
struct scope_tables {
    uint64_t code_start, metadata;
    struct span positions, scopes;
};

void scope_reader_deinit(struct scope_reader *reader);
// Adds to `table`, whose text lasts until the reader is next used.
void scope_reader_read(struct scope_reader *reader, struct hotspot *vm,
                       const struct code_blob *blob, struct line_table *table);
// The second half of that.
void scope_reader_decode(struct scope_reader *reader, struct hotspot *vm,
                         const struct scope_tables *tables, struct line_table *table);
