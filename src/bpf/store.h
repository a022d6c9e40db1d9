// A store writes the BPF walker's tables, within their fixed size.
//
// Modules' rows take at most three quarters of the room, and are all dropped once most of them
// belong to modules that have been removed. All that belongs to single processes is dropped
// together when the rest is full. Whatever is still needed comes back as copies show the need.
#pragma once

#include "bpf/tables.h"
#include "unwind/table.h"
#include "unwind/walker.h"

// Set `tables` and zero the rest.
struct bpf_store {
    struct bpf_tables *tables;
    struct interner rules, vm_layouts;
    uint32_t module_entries, removed_entries, own_entries, mappings_used;
    uint32_t generation, module_generation; // how often each part was dropped
    uint32_t last_space, last_epoch;
};

// All zeros is one that is not in the tables.
struct bpf_module {
    uint64_t start, size; // in its own addresses
    uint32_t index, entry_count;
    uint32_t generation; // in which it was offered, plus 1
};

// Likewise.
struct bpf_process {
    struct bpf_process_slot *slot;
    uint32_t space, generation;
};

typedef VEC(struct bpf_mapping) bpf_mappings;

void bpf_store_deinit(struct bpf_store *store);
// `site` gives the rest of what a rule says, and may be NULL. 0 if there is no more room.
uint16_t bpf_store_rule(struct bpf_store *store, const struct frame_rule *rule,
                        const struct code_site *site);
// The frame pointer's, for code that nobody has read.
uint16_t bpf_store_assumed_rule(struct bpf_store *store, const struct code_site *like);

// It is left out if it does not fit.
void bpf_store_add_module(struct bpf_store *store, const struct unwind_table *table,
                          struct bpf_module *module);
bool bpf_store_was_offered(const struct bpf_store *store, const struct bpf_module *module);
bool bpf_store_has_module(const struct bpf_store *store, const struct bpf_module *module);
// For one that no process maps any more. Every process and module may be dropped.
void bpf_store_remove_module(struct bpf_store *store, const struct bpf_module *module);
// Appends the part of a module that is mapped at [start, end), where its addresses are `bias` less.
void bpf_module_map(const struct bpf_module *module, uint64_t start, uint64_t end, uint64_t bias,
                    bpf_mappings *mappings);

// A process may be dropped at any call below. All but the first then do nothing.
void bpf_store_add_process(struct bpf_store *store, struct bpf_process *process, uint32_t key);
bool bpf_store_has_process(const struct bpf_store *store, const struct bpf_process *process);
void bpf_store_remove_process(struct bpf_store *store, struct bpf_process *process);
void bpf_store_set_vm_stack(struct bpf_store *store, struct bpf_process *process,
                            const struct vm_stack_layout *layout, uint64_t root, uint8_t tag);
// In order of address.
void bpf_store_set_mappings(struct bpf_store *store, struct bpf_process *process,
                            const bpf_mappings *mappings);
// These replace the rows for [start, start + size). The first makes them one, and `rule` may be 0.
void bpf_store_set_rule(struct bpf_store *store, struct bpf_process *process, uint64_t start,
                        uint64_t size, uint16_t rule);
// The table's addresses are `bias` less. `like` is as `site` is for bpf_store_rule().
void bpf_store_set_table(struct bpf_store *store, struct bpf_process *process, uint64_t start,
                         uint64_t size, const struct unwind_table *table, uint64_t bias,
                         const struct code_site *like);
// What the walker would find.
uint16_t bpf_store_find(const struct bpf_store *store, const struct bpf_process *process,
                        uint64_t address);
