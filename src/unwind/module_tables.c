#include "unwind/module_tables.h"

void module_tables_list(struct module_tables *tables, struct eh_frame section)
{
    tables->reader = (struct eh_frame_reader){.section = section};
    // An FDE for address 0 belongs to a function that the linker discarded.
    eh_frame_list(&tables->reader, 1, UINT64_MAX, &tables->functions);
}

void module_tables_deinit(struct module_tables *tables)
{
    map_each (slot, &tables->made) {
        unwind_table_deinit(slot->pointer);
        free(slot->pointer);
    }
    map_deinit(&tables->made);
    vec_deinit(&tables->functions);
    buffer_deinit(&tables->bytes);
    tables->reader = (struct eh_frame_reader){0};
}

const struct unwind_table *module_tables_at(struct module_tables *tables, uint64_t address)
{
    static const struct unwind_table empty;
    size_t count = vec_count_up_to(&tables->functions, start, address);
    if (!count)
        return &empty;
    struct unwind_table *table = map_get_pointer(&tables->made, count - 1);
    if (table)
        return table;
    table = memory_zeroed(1, sizeof *table);
    map_set_pointer(&tables->made, count - 1, table);
    unwind_table_init_listed(table, &tables->reader, &tables->functions.items[count - 1], 1);
    return table;
}

void module_tables_join(struct module_tables *tables, struct unwind_table *whole)
{
    unwind_table_init_listed(whole, &tables->reader, tables->functions.items,
                             tables->functions.count);
}
