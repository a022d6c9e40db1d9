#include "runtimes/node/binary_tables.h"

#include "base/cursor.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})
// The sizes of the prefixes and the debugger's bytecodes, which come first, at two scales.
#define FIRST_SIZES BYTES("\1\1\1\1\1\2\3\4\5\5\6")
#define FIRST_WIDE_SIZES BYTES("\1\1\1\1\1\3\5\7\11\7\11")
#define FIRST_BUILTIN BYTES("DeoptimizationEntry_Eager\0")

enum {
    HASHES_SIZE = 24, // ahead of the places
    PLACES_CHECKED = 32,
    LARGEST_PLACE = 32,
    MOST_NAMESAKES = 4,
};

struct section {
    uint64_t address;
    struct buffer bytes;
};

static void section_deinit(struct section *section)
{
    buffer_deinit(&section->bytes);
}

static void read_section(const struct module *module, const char *name, struct section *section)
{
    GElf_Shdr header;
    section->bytes.count = 0;
    if (elf_file_find_section(module->file, name, &header) &&
        elf_file_read(module->file, header.sh_addr, header.sh_size, &section->bytes))
        section->address = header.sh_addr;
}

// The first place from `from` on, or 0.
static uint64_t search(const struct section *section, uint64_t from, struct span wanted)
{
    struct cursor cursor = cursor_over(buffer_span(&section->bytes));
    cursor_seek(&cursor, MAX(from, section->address) - section->address);
    struct span rest = cursor_rest(&cursor);
    const char *found = memmem(rest.data, rest.size, wanted.data, wanted.size);
    return found ? section->address + (uint64_t)(found - section->bytes.items) : 0;
}

static void read_bytecode_sizes(struct binary_tables *tables, const struct module *module,
                                uint64_t address)
{
    CLEANUP(section_deinit) struct section table = {.address = address};
    if (!address ||
        !elf_file_read(module->file, address, sizeof tables->bytecode_sizes, &table.bytes))
        return;
    uint64_t count = search(&table, address, FIRST_WIDE_SIZES) - address;
    struct cursor rows = cursor_over(buffer_span(&table.bytes));
    for (size_t scale = 0; scale < BYTECODE_SCALES && count <= MOST_BYTECODES; scale++) {
        struct span row = cursor_bytes(&rows, count);
        memcpy(tables->bytecode_sizes[scale], row.data, row.size);
    }
}

bool builtin_may_follow(uint64_t previous_end, uint32_t offset)
{
    uint64_t padding = offset - previous_end;
    return previous_end ? padding && padding <= 2 * (uint64_t)BUILTIN_ALIGNMENT &&
                              offset % BUILTIN_ALIGNMENT == 0
                        : !offset;
}

static bool are_places(struct cursor entries, uint32_t entry_size)
{
    uint64_t end = 0;
    for (int i = 0; i < PLACES_CHECKED; i++) {
        struct cursor entry = cursor_split(&entries, entry_size);
        uint32_t offset = cursor_u32(&entry), size = cursor_u32(&entry);
        if (!builtin_may_follow(end, offset) || !size)
            return false;
        end = (uint64_t)offset + size;
    }
    return true;
}

static void search_for_places(struct binary_tables *tables, const struct section *section)
{
    struct cursor rest = cursor_over(buffer_span(&section->bytes));
    for (size_t left = cursor_left(&rest) / sizeof(uint64_t); left; left--) {
        uint64_t offset_and_size = cursor_u64(&rest);
        if (!offset_and_size || (uint32_t)offset_and_size)
            continue;
        struct cursor entries = rest;
        cursor_seek(&entries, rest.offset - sizeof offset_and_size);
        for (uint32_t size = 3 * sizeof size; size <= LARGEST_PLACE; size += sizeof size) {
            if (are_places(entries, size)) {
                tables->builtin_places = section->address + entries.offset;
                tables->place_size = size;
                return;
            }
        }
    }
}

// For a stripped binary. Its constants are read at most once.
struct table_search {
    struct variable_search base;
    struct section constants;
};

static const struct section *constants_of(struct variable_search *base, const struct module *module)
{
    struct section *constants = &CONTAINER_OF(base, struct table_search, base)->constants;
    if (!constants->address)
        read_section(module, ".rodata", constants);
    return constants;
}

static uint64_t search_for_sizes(struct variable_search *base, const struct module *module)
{
    return search(constants_of(base, module), 0, FIRST_SIZES);
}

static uint64_t search_for_data(struct variable_search *base, const struct module *module)
{
    struct binary_tables found = {0};
    search_for_places(&found, constants_of(base, module));
    return found.builtin_places ? found.builtin_places - HASHES_SIZE : 0;
}

// The pointer to the first name is in the table itself, or in the relocation that puts it there.
static uint64_t search_for_names(struct variable_search *base, const struct module *module)
{
    const struct section *constants = constants_of(base, module);
    CLEANUP(section_deinit) struct section data = {0}, relocations = {0};
    read_section(module, ".data.rel.ro", &data);
    read_section(module, ".rela.dyn", &relocations);
    uint64_t name = 0;
    for (int i = 0; i < MOST_NAMESAKES && (name = search(constants, name + 1, FIRST_BUILTIN));
         i++) {
        struct span pointer = {(const char *)&name, sizeof name};
        uint64_t addend = search(&relocations, 0, pointer), table;
        if (addend) {
            struct cursor entry = cursor_over(buffer_span(&relocations.bytes));
            cursor_seek(&entry, addend - relocations.address - offsetof(Elf64_Rela, r_addend));
            return cursor_u64(&entry);
        }
        if ((table = search(&data, 0, pointer)) || (table = search(constants, 0, pointer)))
            return table;
    }
    return 0;
}

static void read_places(struct binary_tables *tables, const struct module *module, uint64_t data)
{
    CLEANUP(section_deinit) struct section start = {.address = data + HASHES_SIZE};
    if (data && elf_file_read(module->file, start.address, (size_t)PLACES_CHECKED * LARGEST_PLACE,
                              &start.bytes))
        search_for_places(tables, &start);
}

static uint64_t find(struct table_search *searcher, const struct module *module, const char *symbol,
                     uint64_t (*run)(struct variable_search *base, const struct module *module))
{
    searcher->base.run = run;
    return module_search_for_variable(module, symbol, &searcher->base);
}

void binary_tables_find(struct binary_tables *tables, const struct module *module)
{
    struct table_search searcher = {0};
    read_bytecode_sizes(tables, module,
                        find(&searcher, module,
                             "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                             search_for_sizes));
    tables->builtin_names = find(
        &searcher, module, "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadataE", search_for_names);
    read_places(tables, module, module_find_variable(module, "v8_Default_embedded_blob_data_"));
    // In Node 18, that symbol is only a pointer to the data.
    if (!tables->builtin_places)
        read_places(
            tables, module,
            find(&searcher, module, "v8_Default_embedded_blob_data_data_", search_for_data));
    section_deinit(&searcher.constants);
}
