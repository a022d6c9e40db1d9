// These functions find the trace that an address is in, from the table that LuaJIT's compiler
// keeps.
#pragma once

#include "runtimes/common/stack_reader.h"

struct lua_trace {
    uint64_t object; // as the table has it
    uint64_t start;
    uint32_t size, spill_size;
};

// Set `state` and zero the rest.
struct lua_traces {
    uint64_t state;        // the global one, of the last sample
    uint64_t table_offset; // in that, or 0 until it is found
    VEC(struct lua_trace) by_number;
    bool has_changed; // since all were last read
    uint64_t search_count;
};

void lua_traces_deinit(struct lua_traces *traces);
bool lua_traces_find(struct lua_traces *traces, struct stack_reader *reader, uint64_t address,
                     uint32_t *spill_size);
