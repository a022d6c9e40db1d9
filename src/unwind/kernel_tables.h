// The memory that the recorder shares with the BPF walker: unwind rows, and how to find them.
//
// The recorder writes while the walker reads, with no lock. A walk may therefore use rows that are
// stale or half replaced. It reports which rule it used for each frame, and the recorder checks
// them all. So nothing here needs to be exact, and anything may be dropped to make room.
#pragma once

#include "formats/frame_rule.h"

enum {
    // Code is cut into blocks. A block's rows are a word each: the rule's id, and below that the
    // offset from which it holds. Rule 0 is none.
    BLOCK_BITS = 8,
    CODE_BLOCK = 1 << BLOCK_BITS,

    // All are powers of two, since the walker masks every index.
    KERNEL_RULES = 1 << 14,
    KERNEL_WORDS = 1 << 22,
    KERNEL_MAPPINGS = 1 << 15,
    PROCESS_BUCKETS = 1 << 10,
    BLOCK_BUCKETS = 1 << 16,
    BUCKET_SLOTS = 4,

    MOST_MAPPINGS = 1 << 9, // of one process
    KERNEL_RULE_WORDS = 3,
};

struct kernel_rule {
    int32_t cfa_offset;
    uint8_t cfa_how, cfa_base, cfa_extra;
    uint8_t flags;
    struct saved_register pc, fp;
    struct saved_register words[KERNEL_RULE_WORDS]; // see code_site
    // Nearly every rule is plain: the CFA is some words above rsp or rbp, the return address is
    // just below it, and rbp is unchanged or is some words below it. These are 0 for other rules.
    uint16_t cfa_words;
    uint8_t fp_words, unused;
};

enum {
    KERNEL_RULE_IS_SIGNAL = 1,
    KERNEL_RULE_IS_OUTERMOST = 2,
    KERNEL_RULE_HAS_WORDS = 4,
    KERNEL_RULE_MAY_LEAVE_STACK = 8,
    KERNEL_RULE_IS_PRESUMED = 16, // of code that nobody has read, and so only where it calls
};

// Part of a module, whose rows all processes share. From `index` on there is a word for each
// block, which says where its rows start, and one more.
struct kernel_mapping {
    uint64_t start;
    uint32_t size, index;
};

struct kernel_process_slot {
    uint32_t key;
    uint32_t space; // names its own blocks
    uint32_t epoch; // changes, to a new value, whenever an answer for this process does
    uint16_t first_mapping, mapping_count;
};

// Rows that belong to one process: those of generated code, and of native code without a table.
struct kernel_block_slot {
    uint64_t key;
    uint32_t first_row, row_count;
};

struct kernel_tables {
    struct kernel_process_slot processes[PROCESS_BUCKETS][BUCKET_SLOTS];
    struct kernel_block_slot blocks[BLOCK_BUCKETS][BUCKET_SLOTS];
    struct kernel_mapping mappings[KERNEL_MAPPINGS];
    struct kernel_rule rules[KERNEL_RULES];
    uint32_t words[KERNEL_WORDS];
    uint64_t copy_size;
};

#define KERNEL_INLINE static inline __attribute__((always_inline))

// The verifier forgets that a value was masked if the compiler reasons the mask away.
KERNEL_INLINE uint64_t kernel_index(uint64_t index, uint64_t limit)
{
    __asm__("" : "+r"(index));
    return index & (limit - 1);
}

KERNEL_INLINE uint64_t kernel_block_key(uint32_t space, uint64_t address)
{
    return (uint64_t)space << (48 - BLOCK_BITS) ^ address >> BLOCK_BITS;
}

// Neighbouring blocks get neighbouring buckets, which spares the cache.
KERNEL_INLINE uint64_t kernel_block_bucket(uint64_t key)
{
    return kernel_index(key + ((key >> 8) * 0x9e3779b97f4a7c15 >> 40), BLOCK_BUCKETS);
}

// All ones if a <= b, for values below 2^63. Each branch would double the verifier's work.
KERNEL_INLINE uint64_t kernel_mask_if_at_most(uint64_t a, uint64_t b)
{
    uint64_t difference = a - b - 1;
    __asm__("" : "+r"(difference));
    return (uint64_t)((int64_t)difference >> 63);
}

KERNEL_INLINE uint32_t kernel_search_rows(const struct kernel_tables *tables, uint64_t first,
                                          uint64_t count, uint64_t address)
{
    for (int step = 0; step < BLOCK_BITS && count > 1; step++) {
        uint64_t half = count / 2, row = tables->words[kernel_index(first + half, KERNEL_WORDS)];
        first += half & kernel_mask_if_at_most(row % CODE_BLOCK, address % CODE_BLOCK);
        count -= half;
    }
    return tables->words[kernel_index(first, KERNEL_WORDS)] >> BLOCK_BITS;
}

KERNEL_INLINE uint32_t kernel_find_in_modules(const struct kernel_tables *tables,
                                              const struct kernel_process_slot *process,
                                              uint64_t address)
{
    uint64_t first = process->first_mapping, count = process->mapping_count;
    if (!count)
        return 0;
    for (int limit = MOST_MAPPINGS; limit > 1 && count > 1; limit /= 2) {
        uint64_t half = count / 2;
        first += half &
                 kernel_mask_if_at_most(
                     tables->mappings[kernel_index(first + half, KERNEL_MAPPINGS)].start, address);
        count -= half;
    }
    const struct kernel_mapping *mapping = &tables->mappings[kernel_index(first, KERNEL_MAPPINGS)];
    uint64_t offset = address - mapping->start;
    if (offset >= mapping->size)
        return 0;
    uint64_t index = mapping->index + (offset >> BLOCK_BITS);
    uint32_t first_row = tables->words[kernel_index(index, KERNEL_WORDS)];
    uint32_t end_row = tables->words[kernel_index(index + 1, KERNEL_WORDS)];
    return kernel_search_rows(tables, first_row, end_row - first_row, address);
}

KERNEL_INLINE uint32_t kernel_find_in_blocks(const struct kernel_tables *tables,
                                             const struct kernel_process_slot *process,
                                             uint64_t address)
{
    uint64_t key = kernel_block_key(process->space, address);
    const struct kernel_block_slot *bucket = tables->blocks[kernel_block_bucket(key)];
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        if (bucket[i].key == key)
            return kernel_search_rows(tables, bucket[i].first_row, bucket[i].row_count, address);
    }
    return 0;
}

// The id of the rule for an address, or 0.
KERNEL_INLINE uint32_t kernel_find_rule(const struct kernel_tables *tables,
                                        const struct kernel_process_slot *process, uint64_t address)
{
    uint32_t rule = kernel_find_in_modules(tables, process, address);
    return rule ? rule : kernel_find_in_blocks(tables, process, address);
}
