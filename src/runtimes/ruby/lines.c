#include "runtimes/ruby/lines.h"

#include "base/cursor.h"

// The counts for the first words are written out. After them come blocks, each with the count at
// its start, some that only speed up a search, and a bit for each word where a run begins.
enum {
    COUNT_BITS = 7,
    COUNTS_IN_WORD = 9,
    WRITTEN_OUT = 54,
    WRITTEN_OUT_SIZE = WRITTEN_OUT / COUNTS_IN_WORD * 8,
    BLOCK_HEAD_SIZE = 16,
    BITS_IN_BLOCK = 512,
};

size_t ruby_lines_index_size(uint32_t count)
{
    if (count <= WRITTEN_OUT)
        return (count + COUNTS_IN_WORD - 1) / COUNTS_IN_WORD * sizeof(uint64_t);
    size_t blocks = ((size_t)count - WRITTEN_OUT + BITS_IN_BLOCK - 1) / BITS_IN_BLOCK;
    return WRITTEN_OUT_SIZE + blocks * (BLOCK_HEAD_SIZE + BITS_IN_BLOCK / 8);
}

static uint32_t line_of_run(struct span entries, uint64_t number)
{
    struct cursor entry = cursor_over(entries);
    cursor_seek(&entry, (number - 1) * RUBY_LINE_ENTRY_SIZE);
    int32_t line = (int32_t)cursor_u32(&entry);
    return line > 0 ? (uint32_t)line : 0;
}

void ruby_lines_decode(struct span entries, struct span index, uint32_t count, uint32_t *lines)
{
    struct cursor rest = cursor_over(index);
    uint64_t word = 0, runs = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (i < WRITTEN_OUT) {
            word = i % COUNTS_IN_WORD ? word >> COUNT_BITS : cursor_u64(&rest);
            runs = word % (1 << COUNT_BITS);
        } else {
            if ((i - WRITTEN_OUT) % BITS_IN_BLOCK == 0)
                cursor_skip(&rest, BLOCK_HEAD_SIZE);
            word = (i - WRITTEN_OUT) % 64 ? word >> 1 : cursor_u64(&rest);
            runs += word & 1;
        }
        lines[i] = line_of_run(entries, entries.size == RUBY_LINE_ENTRY_SIZE ? 1 : runs);
    }
}
