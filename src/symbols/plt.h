// The linker's stubs have no symbols, so this names them after the functions that they lead to.
#pragma once

#include "base/interner.h"
#include "symbols/elf_file.h"
#include "symbols/symbol_index.h"

// Adds a `NAME@plt` for each stub to `index`, which must be sorted and is left so. The names are
// kept in `names`.
void plt_add_symbols(const struct elf_file *file, struct symbol_index *index,
                     struct interner *names);
