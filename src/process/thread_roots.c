#include "process/thread_roots.h"

enum { ENTRY_CODE_SIZE = 96, LARGEST_THREAD_STARTER = 4096 };

static bool has_root_name(const struct symbol *symbol)
{
    static const char *const names[] = {
        "_start",
        "_dl_start_user",
        "__libc_start_main",
        "__libc_start_call_main",
        "start_thread",
        "libc_start_main_stage2", // musl
        "runtime.goexit.abi0",    // Go
        "runtime.mstart.abi0",
        "runtime.rt0_go.abi0",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (span_is((struct span){symbol->name, strcspn(symbol->name, "@")}, names[i]))
            return true;
    }
    return false;
}

static bool calls(const struct module *module, uint64_t start, uint64_t size, uint64_t callee)
{
    AUTO_BUFFER code = {0};
    if (!module->file->arch || size > LARGEST_THREAD_STARTER ||
        !elf_file_read(module->file, start, size, &code))
        return false;
    struct instruction instruction;
    for (size_t offset = 0; module->file->arch->decode(
             (struct span){code.items + offset, code.count - offset}, start + offset, &instruction);
         offset += instruction.size) {
        if (instruction.kind == INSTRUCTION_CALL && instruction.target == callee)
            return true;
    }
    return false;
}

bool is_thread_root(struct thread_roots *roots, const struct module *module,
                    const struct symbol *symbol, const struct unwind_table *table, uint64_t address)
{
    if (symbol)
        return has_root_name(symbol);

    // The dynamic linker's entry code has no unwind data, or none that says so.
    uint64_t start, size, entry = module->file->header.e_entry;
    if (!unwind_table_find_function(table, address, &start, &size))
        return entry && address - entry < ENTRY_CODE_SIZE;
    if (entry && start == entry)
        return true;

    // A stripped glibc does not name the two functions that call main() and thread functions.
    // They are its only callers of _setjmp, with which they prepare for pthread_exit().
    if (!roots->is_ready && module_find_export(module, "__libc_start_main"))
        roots->setjmp_address = module_find_export(module, "_setjmp");
    roots->is_ready = true;
    return roots->setjmp_address && calls(module, start, size, roots->setjmp_address);
}

static bool holds_c_library(const struct module *module)
{
    bool is_static = module->file->header.e_entry;
    vec_each (segment, &module->file->segments)
        is_static &= segment->p_type != PT_INTERP;
    return is_static || module_find_export(module, "__libc_start_main");
}

bool passes_result_to_exit(const struct module *module, uint64_t return_address)
{
    const struct arch *arch = module->file->arch;
    AUTO_BUFFER bytes = {0};
    if (!arch || !holds_c_library(module) ||
        !elf_file_read(module->file, return_address - LONGEST_CALL,
                       LONGEST_CALL + 2 * LONGEST_INSTRUCTION, &bytes))
        return false;
    bool is_indirect = false;
    struct instruction call, move;
    for (size_t size = 1; size <= LONGEST_CALL; size++) {
        struct cursor code = cursor_over(buffer_span(&bytes));
        cursor_seek(&code, LONGEST_CALL - size);
        is_indirect |= arch->decode(cursor_bytes(&code, size), return_address - size, &call) &&
                       call.size == size && call.kind == INSTRUCTION_CALL && !call.target;
    }
    struct cursor after = cursor_over(buffer_span(&bytes));
    cursor_seek(&after, LONGEST_CALL);
    struct cursor next = after;
    if (!is_indirect || !arch->decode(cursor_rest(&after), return_address, &move))
        return false;
    // The result may be where the next call wants it already.
    cursor_skip(&next, move.kind == INSTRUCTION_PLAIN ? move.size : 0);
    uint64_t address = return_address + next.offset - LONGEST_CALL;
    return (move.kind == INSTRUCTION_PLAIN || arch->link_register != NO_REGISTER) &&
           arch->decode(cursor_rest(&next), address, &call) && call.kind == INSTRUCTION_CALL &&
           call.target;
}
