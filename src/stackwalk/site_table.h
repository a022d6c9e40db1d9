// This table holds a process's sites, by address. They never move, and lie together in the order of
// their making.
#pragma once

#include "stackwalk/site.h"

typedef VEC(struct site) site_block;

// All zeros is an empty one.
struct site_table {
    struct map by_address;
    VEC(site_block) blocks;
};

void site_table_deinit(struct site_table *table);
struct site *site_table_find(const struct site_table *table, uint64_t pc, bool is_return_address);
struct site *site_table_add(struct site_table *table, uint64_t pc, bool is_return_address);
// Starts loading the sites of the BPF walker's frames. In a large program few of them are in the
// cache, and together they take little longer to come than one does.
void site_table_prefetch(const struct site_table *table, struct span frames);

#define site_table_each(site, table)                                                               \
    vec_each (block_, &(table)->blocks)                                                            \
        vec_each (site, block_)
