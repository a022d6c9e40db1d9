#include "symbols/module.h"

#include "base/cursor.h"
#include "symbols/compression.h"
#include "symbols/demangle.h"
#include "symbols/plt.h"

#include <errno.h>

struct symbol_table {
    Elf *elf;
    Elf_Data *entries;
    size_t names_section;
};

static struct symbol_table open_table(const struct elf_file *file, const char *section_name)
{
    GElf_Shdr header;
    Elf_Scn *section = file ? elf_file_find_section(file, section_name, &header) : NULL;
    if (!section)
        return (struct symbol_table){0};
    elf_file_section_data(elf_getscn(file->elf, header.sh_link)); // so that a shortage is seen
    return (struct symbol_table){file->elf, elf_file_section_data(section), header.sh_link};
}

static uint8_t rank_of(const GElf_Sym *entry)
{
    unsigned binding = GELF_ST_BIND(entry->st_info);
    return (uint8_t)((binding != STB_GLOBAL) + (binding == STB_LOCAL));
}

// A symbol without a size may reach to the next one only in a complete table. In .dynsym, what
// follows it is usually some hidden function.
static void add_symbols(struct symbol_index *index, struct symbol_table table, bool is_complete)
{
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table.entries, i, &entry); i++) {
        unsigned type = GELF_ST_TYPE(entry.st_info);
        GElf_Shdr section;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            (!entry.st_size && !is_complete) ||
            !gelf_getshdr(elf_getscn(table.elf, entry.st_shndx), &section) ||
            !(section.sh_flags & SHF_EXECINSTR) ||
            entry.st_value - section.sh_addr >= section.sh_size)
            continue;
        const char *name = elf_strptr(table.elf, table.names_section, entry.st_name);
        // An Arm assembler marks where code and data begin with names such as `$x`.
        if (!name || !name[0] || (name[0] == '$' && type == STT_NOTYPE))
            continue;
        uint64_t room = section.sh_addr + section.sh_size - entry.st_value;
        vec_push(&index->symbols,
                 (struct symbol){
                     .address = entry.st_value,
                     .name = name,
                     .size = (uint32_t)MIN(entry.st_size ? entry.st_size : room, UINT32_MAX),
                     .rank = rank_of(&entry),
                     .open_ended = !entry.st_size,
                 });
    }
}

static uint64_t thunk_target(const struct module *module, const struct symbol *symbol)
{
    AUTO_BUFFER code = {0};
    if (!module->file->arch || symbol->size > LONGEST_INSTRUCTION ||
        !elf_file_read(module->file, symbol->address, symbol->size, &code))
        return 0;
    struct instruction instruction = {0};
    for (size_t offset = 0; instruction.kind == INSTRUCTION_PLAIN; offset += instruction.size) {
        if (!module->file->arch->decode((struct span){code.items + offset, code.count - offset},
                                        symbol->address + offset, &instruction))
            return 0;
    }
    return instruction.kind == INSTRUCTION_JUMP ? instruction.target : 0;
}

// Some kernels' vdso exports only a jump to each function, and keeps the body nameless.
static void name_vdso_bodies(struct module *module)
{
    AUTO_BUFFER storage = {0};
    struct eh_frame_reader reader = {0};
    if (!elf_file_read_eh_frame(module->file, &storage, &reader.section))
        return;
    struct symbol_index bodies = {0};
    for (struct eh_frame_fde fde; eh_frame_next(&reader, &fde);) {
        vec_each (symbol, &module->index.symbols) {
            if (thunk_target(module, symbol) == fde.start &&
                !symbol_index_find(&module->index, fde.start))
                vec_push(&bodies.symbols, (struct symbol){.address = fde.start,
                                                          .name = symbol->name,
                                                          .size = (uint32_t)fde.size});
        }
    }
    symbol_index_merge(&module->index, &bodies);
    symbol_index_deinit(&bodies);
}

static struct span find_debug_frame(struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = file ? elf_file_find_section(file, ".debug_frame", &header) : NULL;
    return section && compression_unpack_section(file, section) ? elf_file_section_bytes(section)
                                                                : (struct span){0};
}

// What a stripped file still has. Neither is complete, since C may be linked in with Go.
static void add_remaining_symbols(struct module *module)
{
    go_program_add_symbols(&module->go, &module->index);
    module->mini_debug_file = compression_open_mini_debug_file(module->file);
    add_symbols(&module->index, open_table(module->mini_debug_file, ".symtab"), false);
}

// The file chooses how many there are.
static void load_symbols(struct module *module)
{
    ON_OUT_OF_MEMORY {
        symbol_index_deinit(&module->index);
        memory_note_shortage();
        return;
    }
    module->debug_file = debug_file_find(module->file, module->path, &module->debug_search);

    struct symbol_table complete = open_table(module->debug_file, ".symtab");
    if (!complete.entries)
        complete = open_table(module->file, ".symtab");
    add_symbols(&module->index, complete, true);
    go_program_init(&module->go, module->file);
    if (!module->go.table.function_count)
        module->debug_frame = find_debug_frame(module->debug_file);
    if (!module->go.table.function_count && !module->debug_frame.size)
        module->debug_frame = find_debug_frame(module->file);
    if (!complete.entries)
        add_remaining_symbols(module);
    // Tools that strip selectively can leave exports out of .symtab, but seldom a large one.
    if (module->index.symbols.count < 10000)
        add_symbols(&module->index, open_table(module->file, ".dynsym"), false);
    symbol_index_sort(&module->index);
    plt_add_symbols(module->file, &module->index, &module->made_names);
    if (strcmp(module->path, "[vdso]") == 0)
        name_vdso_bodies(module);
}

const struct symbol_index *module_symbols(struct module *module)
{
    if (!module->is_loaded)
        load_symbols(module);
    module->is_loaded = true;
    return &module->index;
}

// Go's names are plain, and `main.cold` is no part of `main`.
struct span module_demangle(const struct module *module, uint64_t address, struct span symbol,
                            struct buffer *name)
{
    if (!module || !go_table_find(&module->go.table, address, &(struct go_function){0}))
        return demangle_symbol(symbol, name);
    struct span convention = span_of(span_ends_with(symbol, span_of(".abi0")) ? "abi0" : "");
    buffer_append(name, symbol.data, symbol.size - (convention.size ? convention.size + 1 : 0));
    return convention;
}

static bool find_dwarf(struct module *module, struct elf_file *file)
{
    GElf_Shdr header;
    if (!elf_file_find_section(file, ".debug_info", &header) &&
        !elf_file_find_section(file, ".zdebug_info", &header))
        return false;
    // Left to itself, libdw would open whatever path the file names, outside the target's root.
    bool is_whole = module->shared_debug_file ||
                    debug_file_find_shared(file, &module->debug_search, &module->shared_debug_file);
    module->debug_info_problem =
        is_whole ? NULL : "the file that its .gnu_debugaltlink names is missing. Install that too";
    return is_whole;
}

static bool unpack_dwarf(struct elf_file *file)
{
    bool is_plain = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (debug_info_uses_section(elf_file_section_name(file->elf, section, &header)))
            is_plain &= compression_unpack_section(file, section);
    }
    return is_plain;
}

static struct debug_info *open_dwarf(struct module *module)
{
    ON_OUT_OF_MEMORY {
        memory_note_shortage();
        return NULL;
    }
    struct elf_file *file = module->debug_file ? module->debug_file : module->file;
    struct elf_file *shared = module->shared_debug_file;
    errno = 0;
    struct debug_info *info = unpack_dwarf(file) && unpack_dwarf(shared)
                                  ? debug_info_create(file->elf, shared ? shared->elf : NULL)
                                  : NULL;
    if (!info && errno == ENOMEM)
        memory_note_shortage();
    else if (!info)
        module->debug_info_problem = DAMAGED_DEBUG_INFO;
    return info;
}

struct debug_info *module_open_debug_info(struct module *module)
{
    module_symbols(module); // finds the debug file
    return find_dwarf(module, module->debug_file ? module->debug_file : module->file)
               ? open_dwarf(module)
               : NULL;
}

void module_lose_root(struct module *module)
{
    if (module->is_loaded)
        find_dwarf(module, module->debug_file ? module->debug_file : module->file);
    module->debug_search.root_fd = -1;
}

// Nearly every search is for a name that is not there, which the names alone show quickly.
static uint64_t find_in(const struct elf_file *file, const char *section_name, const char *name)
{
    GElf_Shdr header;
    if (!elf_file_find_section(file, section_name, &header))
        return 0;
    struct span names = elf_file_section_bytes(elf_getscn(file->elf, header.sh_link));
    size_t size = strlen(name) + 1;
    if (!names.size || !memmem(names.data, names.size, name, size))
        return 0;
    struct symbol_table table = open_table(file, section_name);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table.entries, i, &entry); i++) {
        struct cursor text = cursor_over(names);
        cursor_seek(&text, entry.st_name);
        if (entry.st_shndx != SHN_UNDEF &&
            span_same(cursor_bytes(&text, size), (struct span){name, size}))
            return entry.st_value;
    }
    return 0;
}

// The symbols with one hash are a run of .dynsym, whose last has an odd number in the table.
static uint64_t find_by_hash(const struct elf_file *file, struct span hashes, const char *name)
{
    struct cursor table = cursor_over(hashes);
    uint32_t hash = (uint32_t)elf_gnu_hash(name), bucket_count = cursor_u32(&table);
    uint32_t first_hashed = cursor_u32(&table), filter_words = cursor_u32(&table);
    cursor_skip(&table, sizeof(uint32_t) + (uint64_t)filter_words * sizeof(uint64_t));
    struct cursor buckets = cursor_split(&table, (uint64_t)bucket_count * sizeof(uint32_t));
    cursor_seek(&buckets, hash % MAX(bucket_count, 1) * sizeof(uint32_t));
    uint32_t index = cursor_u32(&buckets), listed = 0;
    cursor_skip(&table, ((uint64_t)index - first_hashed) * sizeof(uint32_t));
    for (; !(listed & 1) && index && cursor_left(&table); index++) {
        listed = cursor_u32(&table);
        if ((listed ^ hash) > 1)
            continue;
        GElf_Shdr header;
        GElf_Sym entry;
        AUTO_BUFFER text = {0};
        if (elf_file_read_symbol(file, elf_file_find_section(file, ".dynsym", &header), index,
                                 &entry, &text) &&
            entry.st_shndx != SHN_UNDEF && span_is(buffer_span(&text), name))
            return entry.st_value;
    }
    return 0;
}

uint64_t module_find_export(const struct module *module, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *hashes = elf_file_is_native(module->file)
                          ? elf_file_find_section(module->file, ".gnu.hash", &header)
                          : NULL;
    return hashes ? find_by_hash(module->file, elf_file_section_bytes(hashes), name)
                  : find_in(module->file, ".dynsym", name);
}

uint64_t module_find_variable(const struct module *module, const char *name)
{
    uint64_t address = module_find_export(module, name);
    return address ? address : find_in(module->file, ".symtab", name);
}

struct module *module_create(struct elf_file *file, struct span path,
                             const struct debug_search *search)
{
    struct module *module = memory_zeroed(1, sizeof *module);
    *module = (struct module){
        .path = memory_copy(path.data, path.size), .file = file, .debug_search = *search};
    return module;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    symbol_index_deinit(&module->index);
    interner_deinit(&module->made_names);
    go_program_deinit(&module->go);
    elf_file_destroy(module->mini_debug_file);
    elf_file_destroy(module->debug_file);
    elf_file_destroy(module->shared_debug_file);
    elf_file_destroy(module->file);
    free(module->path);
    free(module);
}

uint64_t module_search_for_variable(const struct module *module, const char *name,
                                    struct variable_search *search)
{
    uint64_t address = module_find_variable(module, name);
    return address ? address : search->run(search, module);
}
