#include "stackwalk/site_table.h"

#include "bpf/frame_reader.h"

enum { SMALLEST_BLOCK = 16, LARGEST_BLOCK = 1 << 15, MOST_PREFETCHED = 128, CACHE_LINE = 64 };

static uint64_t key_of(uint64_t pc, bool is_return_address)
{
    return pc << 1 | is_return_address;
}

void site_table_deinit(struct site_table *table)
{
    site_table_each (site, table) {
        history_deinit(&site->history);
        vec_deinit(&site->uses);
    }
    vec_each (block, &table->blocks)
        vec_deinit(block);
    vec_deinit(&table->blocks);
    map_deinit(&table->by_address);
}

struct site *site_table_find(const struct site_table *table, uint64_t pc, bool is_return_address)
{
    return map_get_pointer(&table->by_address, key_of(pc, is_return_address));
}

static site_block *block_with_room(struct site_table *table)
{
    if (table->blocks.count && vec_last(&table->blocks)->count < vec_last(&table->blocks)->capacity)
        return vec_last(&table->blocks);
    site_block block = {0};
    vec_reserve(&block, MIN(MAX(table->by_address.count, SMALLEST_BLOCK), LARGEST_BLOCK));
    vec_push(&table->blocks, block);
    return vec_last(&table->blocks);
}

struct site *site_table_add(struct site_table *table, uint64_t pc, bool is_return_address)
{
    site_block *block = block_with_room(table);
    map_set_pointer(&table->by_address, key_of(pc, is_return_address), &block->items[block->count]);
    block->items[block->count] = (struct site){.pc = pc, .is_return_address = is_return_address};
    return &block->items[block->count++];
}

void site_table_prefetch(const struct site_table *table, struct span frames)
{
    uint64_t keys[MOST_PREFETCHED];
    const struct site *sites[MOST_PREFETCHED];
    size_t count = 0, found = 0;
    struct cursor rest = cursor_over(frames);
    for (struct bpf_native_frame frame;
         count < MOST_PREFETCHED && bpf_take_native_frame(&rest, &frame); count++) {
        keys[count] = key_of(frame.pc, count > 0);
        map_prefetch(&table->by_address, keys[count]);
        for (struct vm_frame skipped; bpf_take_vm_frame(&rest, &skipped);)
            continue;
    }
    for (size_t i = 0; i < count; i++) {
        const char *site = map_get_pointer(&table->by_address, keys[i]);
        for (size_t offset = 0; site && offset < offsetof(struct site, binary);
             offset += CACHE_LINE)
            __builtin_prefetch(site + offset);
        sites[found] = (const void *)site;
        found += site != NULL;
    }
    for (size_t i = 0; i < found; i++) {
        if (sites[i]->uses.count)
            __builtin_prefetch(vec_last(&sites[i]->uses));
    }
}
