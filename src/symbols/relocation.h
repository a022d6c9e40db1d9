// These functions apply a relocatable object's relocations to its debug and unwind sections, which
// JIT linkers leave as they were. libdwfl could too, but it moves the sections.
#pragma once

#include "base/cursor.h"

#include <gelf.h>

// A symbol table, with the indices of sections that are too large for its entries.
struct symbol_list {
    Elf_Data *entries, *large_indices;
};

struct symbol_list symbol_list_open(Elf *elf, size_t section_index);
// `section_index` becomes 0 for a symbol that lies in no section.
bool symbol_list_get(const struct symbol_list *list, size_t index, GElf_Sym *symbol,
                     size_t *section_index);

// Changes the data of the section that `relocations` is for, which is taken to lie at `address`.
// False if any is malformed.
bool relocation_apply(Elf *elf, Elf_Scn *relocations, uint64_t address);
