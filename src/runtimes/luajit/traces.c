#include "runtimes/luajit/traces.h"

enum {
    WORD = sizeof(uint64_t),
    STATE_SIZE = 4096, // with that of the compiler, which follows it
    MOST_TRACES = 1 << 16,
    PROBED_TRACES = 8,
    SEARCH_INTERVAL = 64,

    OBJECT_TYPE = 9,
    TYPE_TRACE = 9,
    TRACE_CODE_SIZE = 84,
    TRACE_CODE = 88,
    TRACE_SPILL_SIZE = 102,
    TRACE_NUMBER = 104,
};

void lua_traces_deinit(struct lua_traces *traces)
{
    vec_deinit(&traces->by_number);
}

// Its size is 0 unless it is the trace with that number.
static struct lua_trace read_trace(struct stack_reader *reader, uint64_t object, size_t number)
{
    AUTO_BUFFER bytes = {0};
    if (!object || !stack_reader_read(reader, object, TRACE_NUMBER + WORD, &bytes) ||
        (uint8_t)field_at(&bytes, OBJECT_TYPE) != TYPE_TRACE ||
        (uint16_t)field_at(&bytes, TRACE_NUMBER) != number)
        return (struct lua_trace){.object = object};
    return (struct lua_trace){object, field_at(&bytes, TRACE_CODE),
                              (uint32_t)field_at(&bytes, TRACE_CODE_SIZE),
                              (uint16_t)field_at(&bytes, TRACE_SPILL_SIZE)};
}

// The table's address is followed by its first free number and its size, of 32 bits each.
static bool read_table(struct stack_reader *reader, uint64_t field, struct buffer *table)
{
    uint64_t size = stack_reader_word(reader, field + WORD) >> 32;
    return size >= PROBED_TRACES && size <= MOST_TRACES &&
           stack_reader_read(reader, stack_reader_word(reader, field), size * WORD, table);
}

// Where that is differs from one build to the next.
static uint64_t find_table(struct stack_reader *reader, uint64_t state)
{
    AUTO_BUFFER table = {0};
    for (uint64_t offset = WORD; offset < STATE_SIZE; offset += WORD) {
        if (!read_table(reader, state + offset, &table) || field_at(&table, 0))
            continue;
        for (size_t number = 1; number < PROBED_TRACES; number++) {
            if (read_trace(reader, field_at(&table, number * WORD), number).size)
                return offset;
        }
    }
    return 0;
}

// After a flush, a new trace may have an old one's address, and so go unnoticed without
// `rereads_all`.
static void update(struct lua_traces *traces, struct stack_reader *reader, bool rereads_all)
{
    AUTO_BUFFER table = {0};
    if (!read_table(reader, traces->state + traces->table_offset, &table))
        return;
    vec_extend(&traces->by_number, table.count / WORD);
    vec_each (trace, &traces->by_number) {
        size_t number = (size_t)(trace - traces->by_number.items);
        uint64_t object = field_at(&table, number * WORD);
        traces->has_changed |= object != trace->object;
        if (rereads_all || object != trace->object)
            *trace = read_trace(reader, object, number);
    }
    traces->has_changed &= !rereads_all;
}

static const struct lua_trace *trace_at(const struct lua_traces *traces, uint64_t address)
{
    vec_each (trace, &traces->by_number) {
        if (address - trace->start < trace->size)
            return trace;
    }
    return NULL;
}

bool lua_traces_find(struct lua_traces *traces, struct stack_reader *reader, uint64_t address,
                     uint32_t *spill_size)
{
    // Until there is a trace, the search fails, and another JIT's code may ask again and again.
    if (traces->state && !traces->table_offset &&
        (++traces->search_count < SEARCH_INTERVAL || traces->search_count % SEARCH_INTERVAL == 0))
        traces->table_offset = find_table(reader, traces->state);
    if (!traces->table_offset)
        return false;
    update(traces, reader, false);
    const struct lua_trace *trace = trace_at(traces, address);
    if (!trace && traces->has_changed) {
        update(traces, reader, true);
        trace = trace_at(traces, address);
    }
    *spill_size = trace ? trace->spill_size : 0;
    return trace;
}
