#include "process/binary.h"

#include "base/clock.h"
#include "jitcode/gdb_list.h"
#include "symbols/unwind_data.h"

#include <fcntl.h>
#include <inttypes.h>

static void close_file(struct binary *binary)
{
    debug_info_destroy(binary->debug_info);
    module_destroy(binary->module);
    binary->debug_info = NULL;
    binary->module = NULL;
}

void binary_forget_rows(struct binary *binary)
{
    map_deinit(&binary->codes);
    map_deinit(&binary->frames);
    map_deinit(&binary->listed_codes);
    binary->detailed_frames = 0;
}

void binary_destroy(struct binary *binary)
{
    close_file(binary);
    module_tables_deinit(&binary->unwind);
    module_tracer_deinit(&binary->tracer);
    binary_forget_rows(binary);
    vec_each (loaded, &binary->layouts)
        free(loaded->layout);
    vec_deinit(&binary->layouts);
    map_deinit(&binary->named_addresses);
    free(binary);
}

// Returns whether it differs from the last time.
static bool note_file_state(struct binary *binary)
{
    struct stat status;
    if (fstat(binary->module->file->fd, &status) != 0)
        return false;
    uint64_t size = binary->size, modified = binary->modified;
    binary->size = (uint64_t)status.st_size;
    binary->modified = clock_from_timespec(status.st_mtim);
    return binary->size != size || binary->modified != modified;
}

static void take_root(struct binary *binary, const struct target *target)
{
    // A server may have dropped its privileges since they were last read.
    struct target now = *target;
    target_refresh_status(&now);
    binary->credentials = now.credentials;
    binary->root_fd = binary->module->debug_search.root_fd = target->root_fd;
}

void binary_set_module(struct binary *binary, struct module *module, const struct target *target)
{
    close_file(binary);
    binary->module = module;
    binary->is_overwritten = binary->has_symbols = false;
    binary->has_unwind_table = binary->unwind.functions.count;
    take_root(binary, target);
    note_file_state(binary);
}

void binary_recognise(struct binary *binary)
{
    const struct module *module = binary->module;
    binary->runtimes = runtimes_in_module(module);
    each_runtime (runtime, binary->runtimes) {
        void *layout = runtime->reader ? runtime->reader->load(module) : NULL;
        if (layout)
            vec_push(&binary->layouts, (struct loaded_layout){runtime, layout});
        if (runtime->is_outdated && runtime->is_outdated(module))
            binary->outdated_runtimes |= runtime_set_of(runtime);
        if (runtime->host_function)
            binary->host_function = module_find_export(module, runtime->host_function);
    }
    binary->compiled_by = runtime_of_image(module);
    binary->gdb_descriptor = module_find_export(module, GDB_DESCRIPTOR_SYMBOL);
    binary->knows_gdb_descriptor = binary->gdb_descriptor;
    if (span_starts_with(span_base_name(span_of(module->path)), "libc"))
        binary->stream_list = module_find_export(module, "_IO_list_all");
}

// `cp` writes into the old file. The kernel allows that for a library at any time, and for a
// program as soon as it has exited.
struct module *binary_check_file(struct binary *binary)
{
    uint64_t old_size = binary->size;
    if (binary->module && !binary->is_overwritten && note_file_state(binary)) {
        const struct elf_file *then = binary->module->file;
        struct elf_file *now = elf_file_create(fcntl(then->fd, F_DUPFD_CLOEXEC, 0));
        binary->is_overwritten = !now || !then->build_id.size ||
                                 !span_same(now->build_id, then->build_id) ||
                                 binary->size != old_size;
        elf_file_destroy(now);
    }
    return binary->is_overwritten ? NULL : binary->module;
}

bool binary_close_if_unused(struct binary *binary)
{
    // The vdso has no file to be opened from again.
    if (binary->is_in_use || !binary->module || strcmp(binary->module->path, "[vdso]") == 0)
        return false;
    close_file(binary);
    return true;
}

void binary_lose_root(struct binary *binary)
{
    binary->root_fd = -1;
    if (binary->module)
        module_lose_root(binary->module);
}

void binary_offer_root(struct binary *binary, const struct target *target)
{
    if (binary->root_fd < 0 && binary->module && target->root_fd >= 0)
        take_root(binary, target);
}

bool binary_read_code(const struct binary *binary, uint64_t address, size_t size,
                      struct buffer *bytes)
{
    return binary->module && !binary->is_overwritten &&
           elf_file_holds_code(binary->module->file, address) &&
           elf_file_read(binary->module->file, address, size, bytes);
}

bool binary_is_thread_root(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = binary_find_symbol(binary, address);
    return binary->module && is_thread_root(&binary->roots, binary->module, symbol,
                                            binary_unwind_table(binary, address), address);
}

uint64_t binary_address_of_offset(const struct binary *binary, uint64_t offset)
{
    uint64_t address;
    return binary->module && elf_file_address_of_offset(binary->module->file, offset, &address)
               ? address
               : offset;
}

const struct symbol *binary_find_symbol(struct binary *binary, uint64_t address)
{
    if (!binary->module || (!binary->has_symbols && !binary_check_file(binary)))
        return NULL;
    binary->has_symbols = true;
    return symbol_index_find(module_symbols(binary->module), address);
}

bool binary_name_address(struct binary *binary, uint64_t address, struct buffer *name,
                         uint64_t *offset)
{
    const struct symbol *symbol = binary_find_symbol(binary, address);
    if (!symbol)
        return false;
    struct span clone = module_demangle(binary->module, address, span_of(symbol->name), name);
    buffer_format(name, "%s%.*s", clone.size ? "." : "", SPAN_ARGS(clone));
    *offset = address - symbol->address;
    return true;
}

uint64_t binary_find_by_name(struct binary *binary, const char *name)
{
    uint64_t known = map_get(&binary->named_addresses, (uintptr_t)name);
    if (known || !binary_check_file(binary))
        return known ? known - 1 : 0;
    uint64_t address = module_find_variable(binary->module, name);
    map_set(&binary->named_addresses, (uintptr_t)name, address + 1);
    return address;
}

uint64_t binary_gdb_descriptor(struct binary *binary)
{
    if (!binary->knows_gdb_descriptor && binary->module && elf_file_is_native(binary->module->file))
        binary->gdb_descriptor = module_find_variable(binary->module, GDB_DESCRIPTOR_SYMBOL);
    binary->knows_gdb_descriptor = true;
    return binary->gdb_descriptor;
}

static void list_unwind_tables(struct binary *binary)
{
    ON_OUT_OF_MEMORY {
        module_tables_deinit(&binary->unwind);
        memory_note_shortage();
        return;
    }
    struct eh_frame section;
    if (!binary_check_file(binary) || !elf_file_is_native(binary->module->file))
        return;
    unwind_data_read(binary->module, &binary->unwind.bytes, &section);
    module_tables_list(&binary->unwind, section);
}

struct module_tables *binary_unwind_tables(struct binary *binary)
{
    if (!binary->has_unwind_table)
        list_unwind_tables(binary);
    binary->has_unwind_table = true;
    return &binary->unwind;
}

const struct unwind_table *binary_unwind_table(struct binary *binary, uint64_t address)
{
    return module_tables_at(binary_unwind_tables(binary), address);
}

uint32_t binary_code(struct binary *binary, struct profile *profile, uint64_t address)
{
    const struct symbol *symbol = binary_find_symbol(binary, address);
    struct profile_code code = {.kind = symbol ? CODE_NATIVE : CODE_UNKNOWN};
    if (symbol) {
        code.address = symbol->address;
        code.size = symbol->size;
    } else {
        unwind_table_find_function(binary_unwind_table(binary, address), address, &code.address,
                                   &code.size);
    }
    uint64_t key = code.address << 1 | !symbol;
    uint32_t row = (uint32_t)map_get(&binary->codes, key);
    if (row)
        return row;

    AUTO_BUFFER name = {0};
    struct code_name parsed = {0};
    if (symbol && binary->compiled_by &&
        binary->compiled_by->parse_name(span_of(symbol->name), &parsed)) {
        name = parsed.function;
    } else if (symbol) {
        code.tier = profile_string(
            profile, module_demangle(binary->module, address, span_of(symbol->name), &name));
    } else {
        struct span path = profile_text(profile, profile->modules.items[binary->row].path);
        buffer_format(&name, "[unknown %.*s", SPAN_ARGS(span_base_name(path)));
        buffer_format(&name, code.size ? "+0x%" PRIx64 "]" : "]", code.address);
    }
    string_id name_id = profile_string(profile, buffer_span(&name));
    code.function = profile_function(
        profile, (struct profile_function){.name = name_id, .module = binary->row});
    code.symbol = symbol ? profile_string(profile, span_of(symbol->name)) : 0;
    row = profile_append(&profile->codes, code);
    map_set(&binary->codes, key, row);
    return row;
}

uint32_t binary_frame(struct binary *binary, struct profile *profile, uint64_t pc,
                      bool is_return_address)
{
    uint64_t key = pc << 1 | is_return_address;
    uint32_t row = (uint32_t)map_get(&binary->frames, key);
    if (!row) {
        uint32_t code = binary_code(binary, profile, pc - is_return_address);
        row = profile_add_frame(profile, code, pc - profile->codes.items[code].address,
                                is_return_address);
        map_set(&binary->frames, key, row);
    }
    return row;
}
