#include "symbols/plt.h"

#include <errno.h>

// What the loader puts in the slots of the global offset table, by their addresses.
struct slots {
    struct map resolved_names;
    struct map symbols; // the numbers of their table's section and of their entry
};

static void slots_deinit(struct slots *slots)
{
    map_deinit(&slots->resolved_names);
    map_deinit(&slots->symbols);
}

static void read_slots(const struct elf_file *file, const char *section_name,
                       const struct symbol_index *index, struct slots *slots)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_find_section(file, section_name, &header);
    if (!section || header.sh_type != SHT_RELA)
        return;
    Elf_Data *relocations = elf_getdata(section, NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        enum slot_content content = file->arch->slot_content(GELF_R_TYPE(relocation.r_info));
        const struct symbol *resolver =
            content == SLOT_RESOLVER_RESULT
                ? symbol_index_find(index, (uint64_t)relocation.r_addend)
                : NULL;
        if (resolver)
            map_set_pointer(&slots->resolved_names, relocation.r_offset, (void *)resolver->name);
        else if (content == SLOT_SYMBOL)
            map_set(&slots->symbols, relocation.r_offset,
                    map_pair_key(header.sh_link, (uint32_t)GELF_R_SYM(relocation.r_info)));
    }
}

// NULL if it is unknown.
static const char *name_slot(const struct elf_file *file, const struct slots *slots, uint64_t slot,
                             struct buffer *storage)
{
    uint64_t symbol = map_get(&slots->symbols, slot);
    return symbol && elf_file_read_symbol(file, elf_getscn(file->elf, symbol >> 32),
                                          (uint32_t)symbol, &(GElf_Sym){0}, storage)
               ? buffer_text(storage)
               : map_get_pointer(&slots->resolved_names, slot);
}

static void add_stubs(const struct elf_file *file, const char *section_name,
                      const struct slots *slots, struct symbol_index *index, struct interner *names)
{
    GElf_Shdr header;
    struct span code = elf_file_section_bytes(elf_file_find_section(file, section_name, &header));
    if (!code.size)
        return;
    AUTO_BUFFER name = {0}, storage = {0};
    for (size_t offset = 0, stub_size; offset < code.size; offset += stub_size) {
        stub_size = file->arch->stub_size(code, offset, header.sh_entsize);
        if (stub_size > code.size - offset)
            return;
        uint64_t address = header.sh_addr + offset;
        uint64_t slot =
            file->arch->slot_of_stub((struct span){code.data + offset, stub_size}, address);
        const char *target = name_slot(file, slots, slot, &storage);
        name.count = 0;
        // The other stubs call the loader to resolve a name for the first time.
        buffer_format(&name, "%.*s@plt", target ? (int)strcspn(target, "@") : 7,
                      target ? target : "resolve");
        vec_push(&index->symbols,
                 (struct symbol){
                     .address = address,
                     .size = (uint32_t)stub_size,
                     .name = interner_get(names, interner_add(names, buffer_span(&name))).data,
                 });
    }
}

void plt_add_symbols(const struct elf_file *file, struct symbol_index *index,
                     struct interner *names)
{
    if (!file->arch)
        return;
    CLEANUP(slots_deinit) struct slots slots = {0};
    errno = 0;
    read_slots(file, ".rela.plt", index, &slots);
    read_slots(file, ".rela.dyn", index, &slots);
    memory_check_errno(); // libelf's failures look like missing sections

    struct symbol_index stubs = {0};
    static const char *const sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        add_stubs(file, sections[i], &slots, &stubs, names);
    symbol_index_merge(index, &stubs);
    symbol_index_deinit(&stubs);
}
