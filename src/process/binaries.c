#include "process/binaries.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/jitdump.h"
#include "jitcode/gdb_list.h"
#include "symbols/demangle.h"

#include <fcntl.h>
#include <inttypes.h>

static struct binary not_a_binary;

static void close_file(struct binary *binary)
{
    debug_info_destroy(binary->debug_info);
    module_destroy(binary->module);
    binary->debug_info = NULL;
    binary->module = NULL;
}

static void forget_rows(struct binary *binary)
{
    map_deinit(&binary->codes);
    map_deinit(&binary->frames);
    map_deinit(&binary->listed_codes);
    binary->detailed_frames = 0;
}

void binaries_start_over(struct binaries *binaries, const struct profile *old)
{
    vec_each (item, &binaries->all) {
        const struct profile_module *module = &old->modules.items[(*item)->row];
        (*item)->row = profile_module(binaries->profile, profile_text(old, module->path),
                                      profile_text(old, module->build_id));
        forget_rows(*item);
    }
    // The keys that only say "no binary" would grow with every process.
    struct interner keys = {0};
    struct map by_key = {0};
    map_each (slot, &binaries->by_key) {
        if (slot->pointer != &not_a_binary)
            map_set_pointer(&by_key,
                            interner_add(&keys, interner_get(&binaries->keys, (uint32_t)slot->key)),
                            slot->pointer);
    }
    interner_deinit(&binaries->keys);
    map_deinit(&binaries->by_key);
    binaries->keys = keys;
    binaries->by_key = by_key;
}

void binaries_deinit(struct binaries *binaries)
{
    vec_each (item, &binaries->all) {
        struct binary *binary = *item;
        close_file(binary);
        module_tables_deinit(&binary->unwind);
        forget_rows(binary);
        free(binary);
    }
    vec_deinit(&binaries->all);
    interner_deinit(&binaries->keys);
    map_deinit(&binaries->by_key);
}

static uint32_t make_key(struct binaries *binaries, struct span identity, struct span path)
{
    AUTO_BUFFER key = {0};
    buffer_uleb(&key, identity.size);
    buffer_append(&key, identity.data, identity.size);
    buffer_append(&key, path.data, path.size);
    return interner_add(&binaries->keys, buffer_span(&key));
}

#define KEY_OF_NUMBERS(binaries, path, ...)                                                        \
    make_key(binaries,                                                                             \
             (struct span){(const char *)(const uint64_t[]){__VA_ARGS__},                          \
                           sizeof((const uint64_t[]){__VA_ARGS__})},                               \
             path)

static struct span without_deleted_mark(struct span path)
{
    struct span mark = span_of(" (deleted)");
    path.size -= span_ends_with(path, mark) ? mark.size : 0;
    return path;
}

static void note_file_state(struct binary *binary, const struct stat *status)
{
    binary->size = (uint64_t)status->st_size;
    binary->modified = clock_from_timespec(status->st_mtim);
}

// `cp` writes into the old file, which the kernel allows as soon as the program has exited.
static bool check_if_overwritten(struct binary *binary)
{
    struct stat status;
    if (!binary->module || binary->is_overwritten || fstat(binary->module->file->fd, &status) ||
        (binary->size == (uint64_t)status.st_size &&
         binary->modified == clock_from_timespec(status.st_mtim)))
        return binary->is_overwritten;
    const struct elf_file *then = binary->module->file;
    struct elf_file *now = elf_file_create(fcntl(then->fd, F_DUPFD_CLOEXEC, 0));
    binary->is_overwritten = !now || !then->build_id.size ||
                             !span_same(now->build_id, then->build_id) ||
                             binary->size != (uint64_t)status.st_size;
    elf_file_destroy(now);
    note_file_state(binary, &status);
    return binary->is_overwritten;
}

static bool is_usable(struct binary *binary)
{
    return binary->module && !check_if_overwritten(binary);
}

// Takes over `file`.
static void give_file(struct binaries *binaries, struct binary *binary, const struct target *target,
                      struct elf_file *file, struct span path)
{
    struct stat status = {0};
    fstat(file->fd, &status);
    struct debug_search search = {target->root_fd, binaries->debug_directory};
    struct module *module = module_create(file, without_deleted_mark(path), &search);
    if (!module)
        return;
    close_file(binary);
    binary->module = module;
    binary->first_user = *target;
    binary->is_overwritten = binary->has_symbols = false;
    binary->has_unwind_table = binary->unwind.functions.count;
    note_file_state(binary, &status);
}

// Takes over `file`, which may be NULL.
static struct binary *add_binary(struct binaries *binaries, const struct target *target,
                                 struct elf_file *file, const struct event_mapping *mapping)
{
    struct binary *binary = memory_zeroed(1, sizeof *binary);
    if (!binary || !vec_push(&binaries->all, binary)) {
        free(binary);
        elf_file_destroy(file);
        return NULL;
    }
    struct span path = without_deleted_mark(mapping->path);
    AUTO_BUFFER build_id = {0};
    text_append_hex(&build_id, file ? file->build_id : mapping->build_id);
    binary->row = profile_module(binaries->profile, path, buffer_span(&build_id));
    binary->first_user = *target;
    binary->opens_debug_info_early = binaries->opens_debug_info_early;
    if (file)
        give_file(binaries, binary, target, file, path);
    if (binary->module) {
        binary->runtime = runtime_of_module(binary->module);
        binary->compiled_by = runtime_of_image(binary->module);
        binary->gdb_descriptor = module_find_export(binary->module, GDB_DESCRIPTOR_SYMBOL);
        binary->knows_gdb_descriptor = binary->gdb_descriptor;
        if (span_starts_with(span_base_name(path), "libc"))
            binary->stream_list = module_find_export(binary->module, "_IO_list_all");
    }
    return binary;
}

static struct binary *find_or_add(struct binaries *binaries, const struct target *target,
                                  struct elf_file *file, const struct event_mapping *mapping)
{
    struct stat status = {0};
    fstat(file->fd, &status);
    uint32_t key = file->build_id.size
                       ? make_key(binaries, file->build_id, mapping->path)
                       : KEY_OF_NUMBERS(binaries, mapping->path, status.st_dev, status.st_ino,
                                        clock_from_timespec(status.st_ctim));
    struct binary *binary = map_get_pointer(&binaries->by_key, key);
    if (!binary) {
        binary = add_binary(binaries, target, file, mapping);
        map_set_pointer(&binaries->by_key, key, binary);
    } else if (is_usable(binary)) {
        elf_file_destroy(file);
    } else {
        give_file(binaries, binary, target, file, mapping->path);
    }
    return binary;
}

// A buffered writer maps its dump before any of it is written, and one that maps it for writing
// may not have filled it in yet. Names vary, so they are only a last resort.
static bool may_be_dump(struct span start, struct span path)
{
    bool is_blank = span_same(start, (struct span){"\0\0\0\0", 4});
    return jitdump_has_magic(start) || start.size < 4 ||
           (is_blank && span_starts_with(span_base_name(path), "jit-"));
}

static bool is_shared_memory(struct span path)
{
    return span_starts_with(path, "/memfd:") || span_starts_with(path, "/dev/") ||
           span_starts_with(path, "/SYSV") || span_starts_with(path, "/anon_hugepage");
}

static struct mapped_file open_mapped_file(struct binaries *binaries, const struct target *target,
                                           const struct event_mapping *mapping, uint64_t time)
{
    AUTO_BUFFER start = {0};
    for (unsigned route = 0; route < MAPPED_FILE_ROUTES; route++) {
        int fd = target_open_mapped(target, mapping, route);
        if (fd < 0 || !io_read_at(fd, 0, 4, &start)) {
            io_close(&fd);
            continue;
        }
        if (!mapping->build_id.size && may_be_dump(buffer_span(&start), mapping->path))
            return (struct mapped_file){NULL, fd};
        struct elf_file *file = elf_file_create(fd);
        // An object file that a JIT maps and links by itself has no addresses to go by.
        if (!mapping->build_id.size && !(file && file->segments.count)) {
            elf_file_destroy(file);
            return (struct mapped_file){NULL, -1};
        }
        // Once its process has gone, the inode may be written again, or pass to another file.
        if (file && (mapping->build_id.size ? span_same(file->build_id, mapping->build_id)
                                            : !target_file_is_newer(file->fd, time)))
            return (struct mapped_file){find_or_add(binaries, target, file, mapping), -1};
        elf_file_destroy(file);
    }
    if (is_shared_memory(mapping->path) && !mapping->build_id.size)
        return (struct mapped_file){NULL, -1};
    return (struct mapped_file){add_binary(binaries, target, NULL, mapping), -1};
}

static struct binary *find_vdso(struct binaries *binaries, const struct target *target,
                                const struct event_mapping *mapping)
{
    // Only a 32-bit process has its vdso this low, and that is another image than ours.
    bool is_ours = mapping->start > UINT32_MAX;
    uint32_t key = KEY_OF_NUMBERS(binaries, mapping->path, is_ours);
    struct binary *binary = map_get_pointer(&binaries->by_key, key);
    if (!binary) {
        struct elf_file *file = is_ours ? elf_file_create(target_open_vdso()) : NULL;
        binary = add_binary(binaries, target, file, mapping);
        map_set_pointer(&binaries->by_key, key, binary);
    }
    return binary;
}

struct mapped_file binaries_identify(struct binaries *binaries, const struct target *target,
                                     uint32_t process_serial, const struct event_mapping *mapping,
                                     uint64_t time)
{
    if (span_is(mapping->path, "[vdso]"))
        return (struct mapped_file){find_vdso(binaries, target, mapping), -1};
    if (!span_starts_with(mapping->path, "/") || span_is(mapping->path, "//anon"))
        return (struct mapped_file){NULL, -1};

    struct binary *known = NULL;
    if (mapping->build_id.size)
        known = map_get_pointer(&binaries->by_key,
                                make_key(binaries, mapping->build_id, mapping->path));
    if (known && is_usable(known))
        return (struct mapped_file){known, -1};
    uint32_t key = KEY_OF_NUMBERS(binaries, mapping->path, process_serial, mapping->device,
                                  mapping->inode, hash_bytes(mapping->build_id));
    known = map_get_pointer(&binaries->by_key, key);
    if (known)
        return (struct mapped_file){known == &not_a_binary ? NULL : known, -1};

    // A file that did open is looked at each time, since it may be rewritten between two dlopens.
    struct mapped_file file = open_mapped_file(binaries, target, mapping, time);
    if (file.dump_fd < 0 && !(file.binary && file.binary->module))
        map_set_pointer(&binaries->by_key, key, file.binary ? file.binary : &not_a_binary);
    return file;
}

void binaries_close_overwritten(struct binaries *binaries)
{
    vec_each (binary, &binaries->all) {
        if (check_if_overwritten(*binary))
            close_file(*binary);
    }
}

bool binary_close_if_unmapped(struct binary *binary)
{
    // The vdso has no file to be opened from again, and a JVM's record points to its library.
    if (binary->is_mapped || !binary->module || strcmp(binary->module->path, "[vdso]") == 0 ||
        binary->runtime == &hotspot_runtime)
        return false;
    close_file(binary);
    return true;
}

void binary_lose_root(struct binary *binary)
{
    binary->first_user.root_fd = -1;
    if (binary->module)
        module_lose_root(binary->module);
}

void binary_offer_root(struct binary *binary, const struct target *target)
{
    if (binary->first_user.root_fd >= 0 || !binary->module)
        return;
    binary->first_user = *target;
    binary->module->debug_search.root_fd = target->root_fd;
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
    if (!binary->module || (!binary->has_symbols && !is_usable(binary)))
        return NULL;
    if (!binary->has_symbols && binary->opens_debug_info_early)
        module_open_debug_info_early(binary->module);
    binary->has_symbols = true;
    return symbol_index_find(module_symbols(binary->module), address);
}

bool binary_name_address(struct binary *binary, uint64_t address, struct buffer *name,
                         uint64_t *offset)
{
    const struct symbol *symbol = binary_find_symbol(binary, address);
    if (!symbol)
        return false;
    struct span clone = demangle_symbol(span_of(symbol->name), name);
    buffer_format(name, "%s%.*s", clone.size ? "." : "", SPAN_ARGS(clone));
    *offset = address - symbol->address;
    return true;
}

uint64_t binary_gdb_descriptor(struct binary *binary)
{
    if (!binary->knows_gdb_descriptor && binary->module && elf_file_is_native(binary->module->file))
        binary->gdb_descriptor = module_find_variable(binary->module, GDB_DESCRIPTOR_SYMBOL);
    binary->knows_gdb_descriptor = true;
    return binary->gdb_descriptor;
}

struct module_tables *binary_unwind_tables(struct binary *binary)
{
    struct eh_frame section;
    if (!binary->has_unwind_table && is_usable(binary) &&
        elf_file_is_native(binary->module->file) &&
        elf_file_read_eh_frame(binary->module->file, &binary->unwind.bytes, &section))
        module_tables_list(&binary->unwind, section);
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
        code.tier = profile_string(profile, demangle_symbol(span_of(symbol->name), &name));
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
