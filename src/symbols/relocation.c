#include "symbols/relocation.h"

#include "arch/host.h"

struct symbol_list symbol_list_open(Elf *elf, size_t section_index)
{
    struct symbol_list list = {elf_getdata(elf_getscn(elf, section_index), NULL), NULL};
    GElf_Shdr header;
    size_t count = 0;
    elf_getshdrnum(elf, &count);
    for (size_t i = 1; count >= SHN_LORESERVE && i < count; i++) {
        if (gelf_getshdr(elf_getscn(elf, i), &header) && header.sh_type == SHT_SYMTAB_SHNDX &&
            header.sh_link == section_index)
            list.large_indices = elf_getdata(elf_getscn(elf, i), NULL);
    }
    return list;
}

bool symbol_list_get(const struct symbol_list *list, size_t index, GElf_Sym *symbol,
                     size_t *section_index)
{
    Elf32_Word large = 0;
    if (index > INT32_MAX ||
        !gelf_getsymshndx(list->entries, list->large_indices, (int)index, symbol, &large))
        return false;
    *section_index = symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx : 0;
    if (symbol->st_shndx == SHN_XINDEX)
        *section_index = large;
    return true;
}

bool relocation_apply(Elf *elf, Elf_Scn *relocations, uint64_t address)
{
    GElf_Shdr header, target_header, home;
    Elf_Scn *target = gelf_getshdr(relocations, &header) ? elf_getscn(elf, header.sh_info) : NULL;
    if (!gelf_getshdr(target, &target_header) ||
        (target_header.sh_flags & SHF_COMPRESSED && elf_compress(target, 0, 0) < 0))
        return false;
    Elf_Data *entries = elf_getdata(relocations, NULL), *data = elf_getdata(target, NULL);
    struct symbol_list symbols = symbol_list_open(elf, header.sh_link);
    GElf_Rela entry;
    for (int i = 0; data && data->d_buf && gelf_getrela(entries, i, &entry); i++) {
        GElf_Sym symbol;
        size_t home_index;
        if (!symbol_list_get(&symbols, GELF_R_SYM(entry.r_info), &symbol, &home_index) ||
            !gelf_getshdr(elf_getscn(elf, home_index), &home))
            return false;
        // References between debug sections are offsets, even if a linker has loaded them.
        uint64_t base = home.sh_flags & SHF_ALLOC ? home.sh_addr : 0;
        uint64_t value = base + symbol.st_value + (uint64_t)entry.r_addend;
        size_t size = relocate_data(GELF_R_TYPE(entry.r_info), address + entry.r_offset, &value);
        if (entry.r_offset > data->d_size || size > data->d_size - entry.r_offset)
            return false;
        memcpy((char *)data->d_buf + entry.r_offset, &value, size);
    }
    return entries && data;
}
