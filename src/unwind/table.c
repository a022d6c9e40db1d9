#include "unwind/table.h"

enum { RECENT_RULES = 64 };

struct builder {
    struct unwind_table *table;
    bool at_function_start;
    // A module has hundreds of thousands of rows, and nearly all have one of a few rules.
    struct {
        struct frame_rule rule;
        uint32_t id;
    } recent[RECENT_RULES];
};

// A row replaces any that it does not follow, which also settles overlapping FDEs.
static void put_row(struct unwind_table *table, uint64_t address, uint32_t rule,
                    bool starts_function)
{
    uint32_t offset = (uint32_t)(address - table->base);
    while (table->rows.count && vec_last(&table->rows)->offset >= offset)
        table->rows.count--;
    if (starts_function || !table->rows.count || vec_last(&table->rows)->rule != rule)
        vec_push(&table->rows, (struct unwind_row){offset, rule & INT32_MAX, starts_function});
}

static uint32_t id_of(struct unwind_table *table, const struct frame_rule *rule)
{
    return rule ? interner_add(&table->rules, (struct span){(const char *)rule, sizeof *rule}) : 0;
}

void unwind_table_add(struct unwind_table *table, uint64_t address, const struct frame_rule *rule)
{
    put_row(table, address, id_of(table, rule), false);
}

static void add_row(void *context, uint64_t address, const struct frame_rule *rule)
{
    struct builder *builder = context;
    size_t slot = ((size_t)rule->cfa_offset / 2 + rule->cfa_base + rule->saved[SAVED_FP].how +
                   (size_t)rule->saved[SAVED_BASE].offset * 3 / 8) %
                  RECENT_RULES;
    if (!builder->recent[slot].id || memcmp(&builder->recent[slot].rule, rule, sizeof *rule) != 0) {
        builder->recent[slot].rule = *rule;
        builder->recent[slot].id = id_of(builder->table, rule);
    }
    put_row(builder->table, address, builder->recent[slot].id, builder->at_function_start);
    builder->at_function_start = false;
}

void unwind_table_init_listed(struct unwind_table *table, struct eh_frame_reader *reader,
                              const struct eh_frame_fde *functions, size_t count)
{
    *table = (struct unwind_table){.base = count ? functions->start : 0};
    struct builder builder = {.table = table};
    for (size_t i = 0; i < count; i++) {
        const struct eh_frame_fde *fde = &functions[i];
        if (fde->start + fde->size - table->base > UINT32_MAX)
            continue;
        builder.at_function_start = true;
        eh_frame_run(reader, fde, add_row, &builder);
        put_row(table, fde->start + fde->size, 0, false);
    }
}

void unwind_table_init(struct unwind_table *table, struct eh_frame section, uint64_t start,
                       uint64_t size)
{
    struct eh_frame_reader reader = {.section = section};
    eh_frame_fdes functions = {0};
    eh_frame_list(&reader, start, size, &functions);
    unwind_table_init_listed(table, &reader, functions.items, functions.count);
    vec_deinit(&functions);
}

void unwind_table_deinit(struct unwind_table *table)
{
    vec_deinit(&table->rows);
    interner_deinit(&table->rules);
}

static const struct unwind_row *find_row(const struct unwind_table *table, uint64_t address)
{
    size_t count =
        address >= table->base ? vec_count_up_to(&table->rows, offset, address - table->base) : 0;
    return count && table->rows.items[count - 1].rule ? &table->rows.items[count - 1] : NULL;
}

const struct frame_rule *unwind_table_find(const struct unwind_table *table, uint64_t address)
{
    const struct unwind_row *row = find_row(table, address);
    if (!row)
        return NULL;
    const struct frame_rule *rule = (const void *)interner_get(&table->rules, row->rule).data;
    return rule->cfa_how == CFA_UNKNOWN ? NULL : rule;
}

bool unwind_table_find_function(const struct unwind_table *table, uint64_t address, uint64_t *start,
                                uint64_t *size)
{
    const struct unwind_row *first = find_row(table, address);
    if (!first)
        return false;
    const struct unwind_row *next = first + 1, *last = vec_last(&table->rows);
    while (first > table->rows.items && !first->starts_function)
        first--;
    while (next < last && next->rule && !next->starts_function)
        next++;
    *start = table->base + first->offset;
    *size = MIN(next, last)->offset - first->offset;
    return true;
}

const struct frame_rule *unwind_table_find_body(const struct unwind_table *table, uint64_t start)
{
    const struct unwind_row *longest = find_row(table, start);
    if (!longest || longest == vec_last(&table->rows))
        return NULL;
    for (const struct unwind_row *row = longest + 1;
         row < vec_last(&table->rows) && row->rule && !row->starts_function; row++) {
        if (row[1].offset - row->offset > longest[1].offset - longest->offset)
            longest = row;
    }
    return unwind_table_find(table, table->base + longest->offset);
}
