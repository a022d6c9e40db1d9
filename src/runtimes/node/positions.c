#include "runtimes/node/positions.h"

#include "base/cursor.h"

enum { POSITION_BITS = 30, CALL_BITS = 16, FLAG_BITS = 2, LAST_PREFIX = 3 };

struct code_position_entry positions_unpack(uint64_t packed)
{
    // The lowest bit marks a place in V8's own source. Both numbers are stored plus 1.
    uint32_t position = packed & 1 ? 0 : packed >> 1 & ((1U << POSITION_BITS) - 1);
    return (struct code_position_entry){
        .position = position - 1,
        .call = packed >> (1 + POSITION_BITS) & ((1U << CALL_BITS) - 1),
    };
}

static uint64_t take_signed(struct cursor *cursor)
{
    uint64_t folded = cursor_uleb(cursor);
    return folded >> 1 ^ -(folded & 1);
}

void positions_decode(const struct v8_version *version, struct span bytes, uint32_t code_size,
                      position_table *table)
{
    table->count = 0;
    if (!vec_try_reserve(table, bytes.size / 2 + 1))
        return;
    // Offset -1 stands for entering the function.
    uint64_t offset = UINT64_MAX, packed = 0;
    for (struct cursor rest = cursor_over(bytes); cursor_left(&rest);) {
        // Older versions have one flag, as the sign of a folded number.
        offset += cursor_uleb(&rest) >> (version->has_unsigned_offsets ? FLAG_BITS : 1);
        packed += take_signed(&rest);
        struct code_position_entry entry = positions_unpack(packed);
        entry.offset = offset == UINT64_MAX ? 0 : (uint32_t)offset;
        if (rest.failed || offset + 1 > (uint64_t)code_size + 1 ||
            (table->count && entry.offset < vec_last(table)->offset)) {
            table->count = 0;
            return;
        }
        vec_push(table, entry);
    }
}

// A prefix widens the operands of the bytecode after it.
static void skip_bytecode(const struct binary_tables *tables, struct cursor *bytecode)
{
    int first = cursor_peek(bytecode);
    size_t scale = first <= LAST_PREFIX ? 1 + cursor_u8(bytecode) % 2U : 0;
    uint8_t size = tables->bytecode_sizes[scale][cursor_u8(bytecode)];
    cursor_skip(bytecode, (uint64_t)size - 1);
}

void positions_move_to_baseline(const struct binary_tables *tables, struct span bytecode,
                                struct span lengths, position_table *table)
{
    struct cursor bytecodes = cursor_over(bytecode), rest = cursor_over(lengths);
    uint64_t offset = cursor_uleb(&rest);
    size_t moved = 0;
    while (cursor_left(&bytecodes) && cursor_left(&rest)) {
        skip_bytecode(tables, &bytecodes);
        for (; moved < table->count && table->items[moved].offset < bytecodes.offset; moved++)
            table->items[moved].offset = (uint32_t)offset;
        offset += cursor_uleb(&rest);
    }
    bool is_whole = !bytecodes.failed && !rest.failed && !cursor_left(&bytecodes) &&
                    !cursor_left(&rest) && offset <= UINT32_MAX;
    table->count = is_whole ? moved : 0;
}
