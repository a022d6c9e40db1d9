#include "symbols/plt.h"

#include <errno.h>

// Maps each slot of the global offset table to the name of what the loader puts there.
static void read_slot_names(const struct elf_file *file, const char *section_name,
                            const struct symbol_index *index, struct map *slots)
{
    GElf_Shdr header, symbols_header;
    Elf_Scn *section = elf_file_find_section(file, section_name, &header);
    if (!section || header.sh_type != SHT_RELA)
        return;
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Scn *symbols = elf_getscn(file->elf, header.sh_link);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        enum slot_content content = file->arch->slot_content(GELF_R_TYPE(relocation.r_info));
        const char *name = NULL;
        GElf_Sym symbol;
        if (content == SLOT_RESOLVER_RESULT) {
            const struct symbol *resolver = symbol_index_find(index, (uint64_t)relocation.r_addend);
            name = resolver ? resolver->name : NULL;
        } else if (content == SLOT_SYMBOL && gelf_getshdr(symbols, &symbols_header) &&
                   gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info),
                               &symbol)) {
            name = elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name);
        }
        map_set_pointer(slots, relocation.r_offset, (void *)name);
    }
}

static void add_stubs(const struct elf_file *file, const char *section_name,
                      const struct map *slots, struct symbol_index *index, struct interner *names)
{
    GElf_Shdr header;
    struct span code = elf_file_section_bytes(elf_file_find_section(file, section_name, &header));
    if (!code.size)
        return;
    size_t stub_size = file->arch->stub_size(code, header.sh_entsize);
    AUTO_BUFFER name = {0};
    for (size_t offset = 0; offset + stub_size <= code.size; offset += stub_size) {
        uint64_t address = header.sh_addr + offset;
        uint64_t slot =
            file->arch->slot_of_stub((struct span){code.data + offset, stub_size}, address);
        const char *target = map_get_pointer(slots, slot);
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
    CLEANUP(map_deinit) struct map slots = {0};
    errno = 0;
    read_slot_names(file, ".rela.plt", index, &slots);
    read_slot_names(file, ".rela.dyn", index, &slots);
    memory_check_errno(); // libelf's failures look like missing sections

    struct symbol_index stubs = {0};
    static const char *const sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        add_stubs(file, sections[i], &slots, &stubs, names);
    symbol_index_merge(index, &stubs);
    symbol_index_deinit(&stubs);
}
