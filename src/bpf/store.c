#include "bpf/store.h"

// Modules' rows come first, and those of single processes have the rest.
static uint32_t module_room(const struct bpf_store *store)
{
    return (uint32_t)BPF_ENTRY_COUNT(store->tables) / 4 * 3;
}

void bpf_store_deinit(struct bpf_store *store)
{
    interner_deinit(&store->rules);
    interner_deinit(&store->vm_layouts);
}

static bool is_words(int32_t bytes, int32_t most)
{
    return bytes > 0 && bytes % WORD_SIZE == 0 && bytes / WORD_SIZE <= most;
}

static void note_if_plain(struct bpf_rule *rule)
{
    bool saves_fp = rule->fp.how == SAVED_AT_CFA && is_words(-rule->fp.offset, UINT8_MAX) &&
                    rule->fp.offset < rule->pc.offset;
    if (rule->flags & ~(BPF_RULE_MAY_LEAVE_STACK | BPF_RULE_IS_ASSUMED) ||
        rule->cfa_how != CFA_REGISTER || !is_words(rule->cfa_offset, UINT8_MAX) ||
        (rule->cfa_base != REGISTER_SP && rule->cfa_base != REGISTER_FP) ||
        rule->pc.how != SAVED_AT_CFA || !is_words(-rule->pc.offset, UINT8_MAX) ||
        (rule->fp.how != SAVED_UNCHANGED && !saves_fp))
        return;
    rule->cfa_words = (uint8_t)(rule->cfa_offset / WORD_SIZE);
    rule->pc_words = (uint8_t)(-rule->pc.offset / WORD_SIZE);
    rule->fp_words = (uint8_t)(saves_fp ? -rule->fp.offset / WORD_SIZE : 0);
}

static uint16_t id_of(struct bpf_store *store, struct bpf_rule entry)
{
    note_if_plain(&entry);
    size_t known = interner_limit(&store->rules);
    uint32_t id = interner_add(&store->rules, (struct span){(const char *)&entry, sizeof entry});
    if (id >= BPF_RULES)
        return 0;
    if (id == known)
        store->tables->rules[id] = entry;
    return (uint16_t)id;
}

uint16_t bpf_store_rule(struct bpf_store *store, const struct frame_rule *rule,
                        const struct code_site *site)
{
    struct bpf_rule entry = {rule->cfa_offset,
                             rule->cfa_how,
                             rule->cfa_base,
                             rule->cfa_extra,
                             .pc = rule->saved[SAVED_PC],
                             .fp = rule->saved[SAVED_FP]};
    if (site ? site_is_outermost(site) : entry.pc.how == SAVED_NOWHERE)
        entry = (struct bpf_rule){.flags = BPF_RULE_IS_OUTERMOST};
    else if (rule->cfa_how == CFA_UNKNOWN || entry.pc.how == SAVED_UNSUPPORTED)
        return 0;
    else
        entry.flags = rule->is_signal ? BPF_RULE_IS_SIGNAL : 0;
    if (entry.cfa_how == CFA_ON_OTHER_STACK)
        entry.cfa_how = CFA_REGISTER;
    if (rule->cfa_how == CFA_ON_OTHER_STACK || (site && site->may_leave_stack))
        entry.flags |= BPF_RULE_MAY_LEAVE_STACK;
    if (site && site->lends_registers)
        entry.flags |= BPF_RULE_LENDS_REGISTERS;
    if (site && vm_slot_count(&site->vm_slots)) {
        entry.flags |= BPF_RULE_HAS_VM_FRAME;
        entry.vm_slots = site->vm_slots;
        entry.vm_tag = site->vm_tag;
    }
    return id_of(store, entry);
}

uint16_t bpf_store_assumed_rule(struct bpf_store *store, const struct code_site *like)
{
    uint16_t id = bpf_store_rule(store, &frame_pointer_rule, like);
    struct bpf_rule entry = store->tables->rules[id];
    entry.flags |= BPF_RULE_IS_ASSUMED;
    return id ? id_of(store, entry) : 0;
}

// Goes through a table's rows in order, with the walker's ids for its rules.
struct row_reader {
    const struct unwind_table *table;
    uint64_t bias;
    size_t next;
    uint16_t rule;
    uint16_t *ids;
};

static void row_reader_init(struct row_reader *reader, struct bpf_store *store,
                            const struct unwind_table *table, uint64_t bias, uint64_t start,
                            const struct code_site *like)
{
    *reader = (struct row_reader){
        table, bias, .ids = memory_zeroed(interner_limit(&table->rules), sizeof(uint16_t))};
    for (uint32_t id = 1; id < interner_limit(&table->rules); id++)
        reader->ids[id] =
            bpf_store_rule(store, (const void *)interner_get(&table->rules, id).data, like);
    if (start - bias >= table->base)
        reader->next =
            MAX(vec_count_up_to(&table->rows, offset, start - bias - table->base), 1) - 1;
}

static uint64_t next_address(const struct row_reader *reader)
{
    const struct unwind_table *table = reader->table;
    return table && reader->next < table->rows.count
               ? reader->bias + table->base + table->rows.items[reader->next].offset
               : UINT64_MAX;
}

static uint16_t rule_at(struct row_reader *reader, uint64_t address)
{
    while (next_address(reader) <= address)
        reader->rule = reader->ids[reader->table->rows.items[reader->next++].rule];
    return reader->rule;
}

// The rows of one block.
struct block {
    uint32_t *rows;
    size_t count;
};

static void put_row(struct block *block, uint64_t address, uint32_t rule)
{
    if (!block->count || block->rows[block->count - 1] >> BLOCK_BITS != rule)
        block->rows[block->count++] = rule << BLOCK_BITS | (uint32_t)(address % CODE_BLOCK);
}

static void put_rows(struct block *block, struct row_reader *reader, uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address = next_address(reader))
        put_row(block, address, rule_at(reader, address));
}

void bpf_store_add_module(struct bpf_store *store, const struct unwind_table *table,
                          struct bpf_module *module)
{
    *module = (struct bpf_module){.generation = store->module_generation + 1};
    if (!table->rows.count)
        return;
    uint64_t start = table->base - table->base % CODE_BLOCK;
    uint64_t blocks = (table->base + vec_last(&table->rows)->offset - start) / CODE_BLOCK + 1;
    if (2 * blocks + 1 + table->rows.count > module_room(store) - store->module_entries)
        return;
    struct row_reader reader;
    row_reader_init(&reader, store, table, 0, start, NULL);
    module->start = start;
    module->size = blocks * CODE_BLOCK;
    module->index = store->module_entries;
    uint32_t *entries = store->tables->entries, used = module->index + (uint32_t)blocks + 1;
    for (uint64_t i = 0; i < blocks; i++, start += CODE_BLOCK) {
        struct block block = {entries + used, 0};
        put_rows(&block, &reader, start, start + CODE_BLOCK);
        entries[module->index + i] = used;
        used += (uint32_t)block.count;
    }
    entries[module->index + blocks] = store->module_entries = used;
    module->entry_count = used - module->index;
    free(reader.ids);
}

bool bpf_store_was_offered(const struct bpf_store *store, const struct bpf_module *module)
{
    return module->generation == store->module_generation + 1;
}

bool bpf_store_has_module(const struct bpf_store *store, const struct bpf_module *module)
{
    return bpf_store_was_offered(store, module) && module->size;
}

static void drop_processes(struct bpf_store *store)
{
    memset(store->tables->processes, 0, sizeof store->tables->processes);
    memset(store->tables->blocks, 0, sizeof store->tables->blocks);
    store->own_entries = store->mappings_used = store->last_space = 0;
    store->generation++;
}

void bpf_store_remove_module(struct bpf_store *store, const struct bpf_module *module)
{
    if (!bpf_store_has_module(store, module))
        return;
    store->removed_entries += module->entry_count;
    // All rows then have to be learned again.
    if (store->removed_entries < MAX(store->module_entries / 2, module_room(store) / 8))
        return;
    drop_processes(store);
    store->module_entries = store->removed_entries = 0;
    store->module_generation++;
}

void bpf_module_map(const struct bpf_module *module, uint64_t start, uint64_t end, uint64_t bias,
                    bpf_mappings *mappings)
{
    uint64_t first = MAX(start - bias, module->start);
    uint64_t last = MIN(end - bias, module->start + module->size);
    if (first < last && first % CODE_BLOCK == 0 && bias % CODE_BLOCK == 0 &&
        mappings->count < MOST_MAPPINGS)
        vec_push(mappings, (struct bpf_mapping){
                               first + bias, (uint32_t)MIN(last - first, UINT32_MAX),
                               module->index + (uint32_t)((first - module->start) / CODE_BLOCK)});
}

bool bpf_store_has_process(const struct bpf_store *store, const struct bpf_process *process)
{
    return process->slot && process->generation == store->generation &&
           process->slot->space == process->space;
}

void bpf_store_add_process(struct bpf_store *store, struct bpf_process *process, uint32_t key)
{
    if (store->last_space == UINT16_MAX)
        drop_processes(store);
    // Of a full bucket, the oldest goes.
    struct bpf_process_slot *bucket = store->tables->processes[key % PROCESS_BUCKETS],
                            *slot = bucket;
    for (struct bpf_process_slot *other = bucket; other < bucket + BUCKET_SLOTS; other++) {
        if (other->key == key || (slot->key != key && other->space < slot->space))
            slot = other;
    }
    *slot = (struct bpf_process_slot){
        .key = key, .space = ++store->last_space, .epoch = ++store->last_epoch};
    *process = (struct bpf_process){slot, slot->space, store->generation};
}

void bpf_store_remove_process(struct bpf_store *store, struct bpf_process *process)
{
    if (bpf_store_has_process(store, process))
        *process->slot = (struct bpf_process_slot){0};
    *process = (struct bpf_process){0};
}

// What was written before must be visible before what points to it.
static void publish(void)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

void bpf_store_set_vm_stack(struct bpf_store *store, struct bpf_process *process,
                            const struct vm_stack_layout *layout, uint64_t root, uint8_t tag)
{
    uint32_t id =
        interner_add(&store->vm_layouts, (struct span){(const char *)layout, sizeof *layout});
    if (id >= BPF_VM_LAYOUTS || !bpf_store_has_process(store, process))
        return;
    store->tables->vm_layouts[id] = *layout;
    process->slot->vm_layout = id;
    process->slot->vm_tag = tag;
    publish();
    process->slot->vm_root = root;
}

void bpf_store_set_mappings(struct bpf_store *store, struct bpf_process *process,
                            const bpf_mappings *mappings)
{
    if (!bpf_store_has_process(store, process))
        return;
    struct bpf_process_slot *slot = process->slot;
    struct span wanted = {(const char *)mappings->items, mappings->count * sizeof *mappings->items};
    if (span_same(wanted, (struct span){(const char *)&store->tables->mappings[slot->first_mapping],
                                        slot->mapping_count * sizeof *mappings->items}))
        return;
    if (mappings->count >= BPF_MAPPINGS - store->mappings_used) {
        drop_processes(store);
        return;
    }
    if (wanted.size)
        memcpy(&store->tables->mappings[store->mappings_used], wanted.data, wanted.size);
    publish();
    slot->first_mapping = (uint16_t)store->mappings_used;
    slot->mapping_count = (uint16_t)mappings->count;
    publish();
    slot->epoch = ++store->last_epoch;
    store->mappings_used += (uint32_t)mappings->count;
}

// The slot that has this key, or else the one to give up for it.
static struct bpf_block_slot *slot_for(struct bpf_store *store, uint64_t key)
{
    struct bpf_block_slot *bucket = store->tables->blocks[bpf_block_bucket(key)], *oldest = bucket;
    for (struct bpf_block_slot *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++) {
        if (slot->key == key)
            return slot;
        oldest = slot->first_row < oldest->first_row ? slot : oldest;
    }
    return oldest;
}

// Puts the old rows for offsets [from, to). Returns whether any of them has a rule.
static bool keep_rows(struct block *block, struct block old, uint64_t from, uint64_t to)
{
    bool has_rule = false;
    for (size_t i = 0; i < old.count && from < to; i++) {
        uint64_t start = old.rows[i] % CODE_BLOCK;
        uint64_t end = i + 1 < old.count ? old.rows[i + 1] % CODE_BLOCK : CODE_BLOCK;
        if (start >= to || end <= from)
            continue;
        has_rule |= old.rows[i] >> BLOCK_BITS != 0;
        if (block)
            put_row(block, MAX(start, from), old.rows[i] >> BLOCK_BITS);
    }
    return has_rule;
}

// [start, end) lies in one block. Rows are never changed in place, since a walk may be using them.
static void set_block(struct bpf_store *store, struct bpf_process *process, uint64_t start,
                      uint64_t end, struct row_reader *reader)
{
    uint64_t key = bpf_block_key(process->space, start);
    struct bpf_block_slot *slot = slot_for(store, key);
    uint32_t *entries = store->tables->entries, empty = 0;
    struct block old = slot->key == key ? (struct block){entries + slot->first_row, slot->row_count}
                                        : (struct block){&empty, 1};
    uint64_t from = start % CODE_BLOCK, to = from + (end - start);
    struct block block = {entries + module_room(store) + store->own_entries, 0};
    keep_rows(&block, old, 0, from);
    put_rows(&block, reader, start, end);
    keep_rows(&block, old, to, CODE_BLOCK);
    if (block.count == old.count && memcmp(block.rows, old.rows, old.count * sizeof *entries) == 0)
        return;
    publish();
    *slot = (struct bpf_block_slot){key, module_room(store) + store->own_entries,
                                    (uint32_t)block.count};
    store->own_entries += (uint32_t)block.count;
    publish();
    if (keep_rows(NULL, old, from, to))
        process->slot->epoch = ++store->last_epoch;
}

static void set_rows(struct bpf_store *store, struct bpf_process *process, uint64_t start,
                     uint64_t size, struct row_reader *reader)
{
    for (uint64_t end = start + size; start < end && bpf_store_has_process(store, process);) {
        uint64_t block_end = MIN(end, (start | (CODE_BLOCK - 1)) + 1);
        if (module_room(store) / 3 - store->own_entries < CODE_BLOCK)
            drop_processes(store);
        else
            set_block(store, process, start, block_end, reader);
        start = block_end;
    }
}

void bpf_store_set_rule(struct bpf_store *store, struct bpf_process *process, uint64_t start,
                        uint64_t size, uint16_t rule)
{
    set_rows(store, process, start, size, &(struct row_reader){.rule = rule});
}

void bpf_store_set_table(struct bpf_store *store, struct bpf_process *process, uint64_t start,
                         uint64_t size, const struct unwind_table *table, uint64_t bias,
                         const struct code_site *like)
{
    struct row_reader reader;
    row_reader_init(&reader, store, table, bias, start, like);
    set_rows(store, process, start, size, &reader);
    free(reader.ids);
}

uint16_t bpf_store_find(const struct bpf_store *store, const struct bpf_process *process,
                        uint64_t address)
{
    return bpf_store_has_process(store, process)
               ? (uint16_t)bpf_find_rule(store->tables, process->slot, address)
               : 0;
}
