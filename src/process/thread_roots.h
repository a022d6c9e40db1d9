// These functions recognise those in which native threads begin. A frame-pointer chain has no mark
// at its end, so it is known to be whole only when it reaches one of these.
#pragma once

#include "symbols/module.h"
#include "unwind/table.h"

struct thread_roots {
    bool is_ready;
    uint64_t setjmp_address; // if the module is the C library
};

// `symbol` and `table` are those around the address. The first may be NULL.
bool is_thread_root(struct thread_roots *roots, const struct module *module,
                    const struct symbol *symbol, const struct unwind_table *table,
                    uint64_t address);
// musl has neither unwind data nor names for the functions that call main() and thread functions.
// Each calls through a pointer, and hands the result to exit() or pthread_exit(). This is only for
// code that has been seen not to return.
bool passes_result_to_exit(const struct module *module, uint64_t return_address);
