#include "runtimes/node/builtins.h"

enum {
    MOST_BUILTINS = 4096,
    NAME_ENTRY_SIZE = 24,
    LONGEST_NAME = 128,
    PADDING_BYTE = 0xcc,
    PAGE = 4096,
    LARGEST_BLOCK = 8 << 20,
    PADDINGS_CHECKED = 32,
    AREA_BITS = 18,
    MOST_BLOCKS = 64,
};

void builtins_deinit(struct builtins *builtins)
{
    vec_deinit(&builtins->table);
    vec_deinit(&builtins->blocks);
    map_deinit(&builtins->searched);
}

static uint64_t end_of(const struct builtin *builtin)
{
    return (uint64_t)builtin->offset + builtin->size;
}

// The table's length is written nowhere. It ends where an entry does not follow the last.
static void read_table(struct builtins *builtins)
{
    const struct binary_tables *tables = &builtins->heap->layout->tables;
    AUTO_BUFFER bytes = {0};
    builtins->has_table = true;
    if (!tables->builtin_places || !tables->builtin_names)
        return;
    remote_memory_read(builtins->heap->memory, builtins->bias + tables->builtin_places,
                       (size_t)MOST_BUILTINS * tables->place_size, &bytes);
    struct cursor entries = cursor_over(buffer_span(&bytes));
    for (uint64_t end = 0; cursor_left(&entries) && end < LARGEST_BLOCK;) {
        struct cursor entry = cursor_split(&entries, tables->place_size);
        struct builtin builtin = {.index = (uint32_t)builtins->table.count};
        builtin.offset = cursor_u32(&entry);
        builtin.size = cursor_u32(&entry);
        if (!builtin_may_follow(end, builtin.offset) || !builtin.size ||
            builtin.size > LARGEST_BLOCK)
            return;
        vec_push(&builtins->table, builtin);
        end = end_of(&builtin);
    }
}

// Each builtin is followed by padding, and few places have that at all the right distances.
static bool starts_block(struct builtins *builtins, uint64_t address)
{
    for (size_t i = 0; i < PADDINGS_CHECKED; i++) {
        const struct builtin *builtin =
            &builtins->table.items[i * builtins->table.count / PADDINGS_CHECKED];
        if ((uint8_t)heap_read_word(builtins->heap, address + end_of(builtin)) != PADDING_BYTE)
            return false;
    }
    return true;
}

static void search_below(struct builtins *builtins, uint64_t address)
{
    const struct builtin *first = builtins->table.items;
    uint64_t size = end_of(vec_last(&builtins->table));
    AUTO_BUFFER bytes = {0};
    // A page is read from where the first builtin's padding would be, if the block began there.
    for (uint64_t page = address - address % PAGE; address - page < size + PAGE; page -= PAGE) {
        if (!heap_read_bytes(builtins->heap, page + first->size, PAGE, &bytes))
            continue;
        for (size_t offset = 0; offset < PAGE; offset += BUILTIN_ALIGNMENT) {
            if ((uint8_t)bytes.items[offset] == PADDING_BYTE && address - (page + offset) < size &&
                starts_block(builtins, page + offset)) {
                vec_push(&builtins->blocks, page + offset);
                return;
            }
        }
    }
    map_set(&builtins->searched, address >> AREA_BITS, 1);
}

static const struct builtin *find_in_blocks(const struct builtins *builtins, uint64_t address,
                                            uint64_t *start)
{
    vec_each (block, &builtins->blocks) {
        size_t count = vec_count_up_to(&builtins->table, offset, address - *block);
        const struct builtin *builtin = &builtins->table.items[count - 1];
        *start = *block + builtin->offset;
        if (address - *start < builtin->size)
            return builtin;
    }
    return NULL;
}

const struct builtin *builtins_find(struct builtins *builtins, uint64_t address, bool may_search,
                                    uint64_t *start)
{
    const struct builtin *builtin = find_in_blocks(builtins, address, start);
    if (builtin || !may_search || builtins->blocks.count == MOST_BLOCKS ||
        map_get(&builtins->searched, address >> AREA_BITS))
        return builtin;
    if (!builtins->has_table)
        read_table(builtins);
    if (builtins->table.count >= PADDINGS_CHECKED)
        search_below(builtins, address);
    return find_in_blocks(builtins, address, start);
}

bool builtins_append_name(struct builtins *builtins, const struct builtin *builtin,
                          struct buffer *name)
{
    struct v8_heap *heap = builtins->heap;
    uint64_t entry = builtins->bias + heap->layout->tables.builtin_names +
                     (uint64_t)builtin->index * NAME_ENTRY_SIZE;
    AUTO_BUFFER bytes = {0};
    remote_memory_read(heap->memory, heap_read_word(heap, entry), LONGEST_NAME, &bytes);
    struct cursor text = cursor_over(buffer_span(&bytes));
    buffer_format(name, "Builtin:%s", cursor_string(&text).data);
    return !text.failed;
}
