// A module is an executable or a shared library, with the names from it and from its debug file.
// Names are loaded when first asked for, since most modules are never sampled.
#pragma once

#include "base/interner.h"
#include "symbols/debug_file.h"
#include "symbols/go_program.h"

#define DAMAGED_DEBUG_INFO "it is damaged, or in a form that libdw does not know. Build it again"

struct module {
    char *path;
    struct elf_file *file;
    struct debug_search debug_search;

    bool is_loaded;
    struct elf_file *debug_file, *shared_debug_file, *mini_debug_file; // may be NULL
    struct go_program go;
    struct span debug_frame;
    const char *debug_info_problem; // why the DWARF that it has could not be opened, or NULL
    struct symbol_index index;
    struct interner made_names;
};

// Takes over `file`.
struct module *module_create(struct elf_file *file, struct span path,
                             const struct debug_search *search);
void module_destroy(struct module *module);
const struct symbol_index *module_symbols(struct module *module);
// As demangle_symbol(), for a function or an inlined call at this address.
struct span module_demangle(const struct module *module, uint64_t address, struct span symbol,
                            struct buffer *name);
// NULL if the module has no DWARF. The caller destroys it, before the module.
struct debug_info *module_open_debug_info(struct module *module);
// Opens what it may still need from `debug_search.root_fd`, which is about to be closed.
void module_lose_root(struct module *module);
// The address of a symbol that the module exports, or 0. This does not load the other names.
uint64_t module_find_export(const struct module *module, const char *name);
// The same, but it need not be exported.
uint64_t module_find_variable(const struct module *module, const char *name);

struct variable_search {
    uint64_t (*run)(struct variable_search *search, const struct module *module);
};

// As module_find_variable(), but for want of the symbol it runs a search. A replay case keeps the
// result as that symbol, since it cannot hold all that was searched.
uint64_t module_search_for_variable(const struct module *module, const char *name,
                                    struct variable_search *search);
