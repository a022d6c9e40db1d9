// This header lays out the memory that the recorder shares with the BPF walker: unwind rows, and
// how to find them. A row says which rule holds from an address on.
//
// The recorder writes while the walker reads, with no lock. A walk may therefore use rows that are
// stale or half replaced. It reports which rule it used for each frame, and the recorder checks
// them all. So nothing here needs to be exact, and anything may be dropped to make room.
#pragma once

#include "bpf/frames.h"
#include "unwind/vm_stack.h"

enum {
    // Code is cut into blocks. A block's rows are an entry each: the rule's id, and below that the
    // offset from which it holds. Rule 0 is none.
    BLOCK_BITS = 8,
    CODE_BLOCK = 1 << BLOCK_BITS,

    // All are powers of two, since the walker masks every index.
    BPF_RULES = 1 << 14,
    BPF_ENTRIES = 1 << 22,
    FEWER_BPF_ENTRIES = 1 << 21, // enough for the largest runtime
    BPF_MAPPINGS = 1 << 15,
    PROCESS_BUCKETS = 1 << 10,
    BLOCK_BUCKETS = 1 << 15,
    BUCKET_SLOTS = 4,
    BPF_VM_LAYOUTS = 1 << 6,

    MOST_MAPPINGS = 1 << 9,         // of one process
    BPF_TABLES_MAP_SIZE = 54 << 16, // in the largest pages
};

struct bpf_rule {
    int32_t cfa_offset;
    uint8_t cfa_how, cfa_base, cfa_extra;
    uint8_t flags;
    struct saved_register pc, fp;
    struct vm_slots vm_slots;
    // Nearly every rule is plain: the CFA is some words above the stack or frame pointer, the
    // return address is some words below it, and the frame pointer is unchanged or is lower
    // still. These are 0 for other rules.
    uint8_t cfa_words, pc_words, fp_words;
    uint8_t vm_tag;
    uint16_t unused; // so that it has no padding, and can be hashed
};

enum {
    BPF_RULE_IS_SIGNAL = 1,
    BPF_RULE_IS_OUTERMOST = 2,
    BPF_RULE_HAS_VM_FRAME = 4,
    BPF_RULE_MAY_LEAVE_STACK = 8,
    BPF_RULE_IS_ASSUMED = 16, // for code that nobody has read, and so a guess unless it calls
    BPF_RULE_LENDS_REGISTERS = 32,
};

// Part of a module, whose rows all processes share. From `index` on there is an entry for each
// block, which says where its rows start, and one more.
//
// Or else generated code. `index` is then BPF_ASSUMED_RANGE plus the id of the rule that holds
// wherever the process has no row of its own.
struct bpf_mapping {
    uint64_t start;
    uint32_t size, index;
};

enum { BPF_ASSUMED_RANGE = 1 << 30 };

struct bpf_process_slot {
    uint32_t key;
    uint32_t space; // names its own blocks
    uint32_t epoch; // changes, to a new value, whenever an answer for this process does
    uint16_t first_mapping, mapping_count;
    // These are 0 unless it has a VM with a stack of its own.
    uint64_t vm_root;
    uint32_t vm_layout, vm_tag;
};

// Rows that belong to one process: those of generated code, and of native code without a table.
struct bpf_block_slot {
    uint64_t key;
    uint32_t first_row, row_count;
};

struct bpf_tables {
    union {
        struct {
            struct bpf_process_slot processes[PROCESS_BUCKETS][BUCKET_SLOTS];
            struct bpf_block_slot blocks[BLOCK_BUCKETS][BUCKET_SLOTS];
            struct bpf_mapping mappings[BPF_MAPPINGS];
            struct bpf_rule rules[BPF_RULES];
            struct vm_stack_layout vm_layouts[BPF_VM_LAYOUTS];
            uint64_t copy_size;
            uint64_t entry_count; // 0 for all; the rest of the array may not exist
        };
        char whole_pages[BPF_TABLES_MAP_SIZE];
    };
    // Before Linux 6.0, a map's value has at most 4 MB. So these are a map of their own, with two
    // to a value. The recorder maps that just after the first.
    uint32_t entries[BPF_ENTRIES];
};

_Static_assert(__builtin_offsetof(struct bpf_tables, entries) == BPF_TABLES_MAP_SIZE, "they fit");

// Before Linux 5.15, the walker has to find a thread's user registers by these. Otherwise they are
// 0.
struct bpf_kernel_facts {
    uint32_t stack_field;      // in struct task_struct
    uint32_t registers_offset; // in that stack
};

// The kernel clears all of a map as it creates it, so only whole machines get the whole array.
#define BPF_ENTRY_COUNT(tables) ((tables)->entry_count ? (tables)->entry_count : BPF_ENTRIES)

// The verifier forgets that a value was masked if the compiler reasons the mask away.
BPF_INLINE uint64_t bpf_index(uint64_t index, uint64_t limit)
{
    __asm__("" : "+r"(index));
    return index & (limit - 1);
}

#ifdef __bpf__
uint32_t read_entry(uint64_t index);
#define BPF_ENTRY(tables, index) ((void)(tables), read_entry(index))
#else
#define BPF_ENTRY(tables, index) (tables)->entries[bpf_index(index, BPF_ENTRY_COUNT(tables))]
#endif

BPF_INLINE uint64_t bpf_block_key(uint32_t space, uint64_t address)
{
    return (uint64_t)space << (48 - BLOCK_BITS) ^ address >> BLOCK_BITS;
}

// Neighbouring blocks get neighbouring buckets, which spares the cache.
BPF_INLINE uint64_t bpf_block_bucket(uint64_t key)
{
    return bpf_index(key + ((key >> 8) * 0x9e3779b97f4a7c15 >> 40), BLOCK_BUCKETS);
}

// All ones if a <= b, for values below 2^63. Each branch would double the verifier's work.
BPF_INLINE uint64_t bpf_mask_if_at_most(uint64_t a, uint64_t b)
{
    uint64_t difference = a - b - 1;
    __asm__("" : "+r"(difference));
    return (uint64_t)((int64_t)difference >> 63);
}

BPF_INLINE uint32_t bpf_search_rows(const struct bpf_tables *tables, uint64_t first, uint64_t count,
                                    uint64_t address)
{
    for (int step = 0; step < BLOCK_BITS && count > 1; step++) {
        uint64_t half = count / 2, row = BPF_ENTRY(tables, first + half);
        first += half & bpf_mask_if_at_most(row % CODE_BLOCK, address % CODE_BLOCK);
        count -= half;
    }
    return BPF_ENTRY(tables, first) >> BLOCK_BITS;
}

BPF_INLINE uint32_t bpf_find_in_modules(const struct bpf_tables *tables,
                                        const struct bpf_process_slot *process, uint64_t address)
{
    uint64_t first = process->first_mapping, count = process->mapping_count;
    if (!count)
        return 0;
    for (int limit = MOST_MAPPINGS; limit > 1 && count > 1; limit /= 2) {
        uint64_t half = count / 2;
        first += half & bpf_mask_if_at_most(
                            tables->mappings[bpf_index(first + half, BPF_MAPPINGS)].start, address);
        count -= half;
    }
    const struct bpf_mapping *mapping = &tables->mappings[bpf_index(first, BPF_MAPPINGS)];
    uint64_t offset = address - mapping->start;
    if (offset >= mapping->size)
        return 0;
    if (mapping->index & BPF_ASSUMED_RANGE)
        return mapping->index;
    uint64_t index = mapping->index + (offset >> BLOCK_BITS);
    uint32_t first_row = BPF_ENTRY(tables, index);
    uint32_t end_row = BPF_ENTRY(tables, index + 1);
    return bpf_search_rows(tables, first_row, end_row - first_row, address);
}

BPF_INLINE uint32_t bpf_find_in_blocks(const struct bpf_tables *tables,
                                       const struct bpf_process_slot *process, uint64_t address)
{
    uint64_t key = bpf_block_key(process->space, address);
    const struct bpf_block_slot *bucket = tables->blocks[bpf_block_bucket(key)];
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        if (bucket[i].key == key)
            return bpf_search_rows(tables, bucket[i].first_row, bucket[i].row_count, address);
    }
    return 0;
}

// The id of the rule for an address, or 0.
BPF_INLINE uint32_t bpf_find_rule(const struct bpf_tables *tables,
                                  const struct bpf_process_slot *process, uint64_t address)
{
    uint32_t rule = bpf_find_in_modules(tables, process, address);
    if (rule && !(rule & BPF_ASSUMED_RANGE))
        return rule;
    uint32_t own = bpf_find_in_blocks(tables, process, address);
    return own ? own : rule % BPF_ASSUMED_RANGE;
}
