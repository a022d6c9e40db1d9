#include "process/binaries.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/jitdump.h"
#include "target/loaded_image.h"
#include "target/mapped_file.h"

// It is never in use, so its keys, which would grow with every process, go at each new profile.
static struct binary not_a_binary;

static void keep_used_keys(struct binaries *binaries)
{
    struct interner keys = {0};
    struct map by_key = {0};
    map_each (slot, &binaries->by_key) {
        struct binary *binary = slot->pointer;
        if (binary->is_in_use)
            map_set_pointer(&by_key,
                            interner_add(&keys, interner_get(&binaries->keys, (uint32_t)slot->key)),
                            binary);
    }
    interner_deinit(&binaries->keys);
    map_deinit(&binaries->by_key);
    binaries->keys = keys;
    binaries->by_key = by_key;
}

void binaries_start_over(struct binaries *binaries, const struct profile *old,
                         struct bpf_store *store)
{
    keep_used_keys(binaries);
    size_t kept = 0;
    vec_each (binary, &binaries->all) {
        if ((*binary)->is_in_use) {
            binaries->all.items[kept++] = *binary;
        } else {
            bpf_store_remove_module(store, &(*binary)->in_bpf);
            binary_destroy(*binary);
        }
    }
    binaries->all.count = kept;
    vec_each (binary, &binaries->all) {
        const struct profile_module *module = &old->modules.items[(*binary)->row];
        (*binary)->row = profile_module(binaries->profile, profile_text(old, module->path),
                                        profile_text(old, module->build_id));
        binary_forget_rows(*binary);
    }
}

void binaries_deinit(struct binaries *binaries)
{
    vec_each (binary, &binaries->all)
        binary_destroy(*binary);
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

// Takes over `file`.
static void give_file(struct binaries *binaries, struct binary *binary, const struct target *target,
                      struct elf_file *file, struct span path)
{
    struct debug_search search = {target->root_fd, binaries->debug_directory};
    binary_set_module(binary, module_create(file, without_deleted_mark(path), &search), target);
}

// Takes over `file`, which may be NULL.
static struct binary *add_binary(struct binaries *binaries, const struct target *target,
                                 struct elf_file *file, const struct event_mapping *mapping)
{
    struct binary *binary = memory_zeroed(1, sizeof *binary);
    *binary = (struct binary){.root_fd = -1};
    vec_push(&binaries->all, binary);
    AUTO_BUFFER build_id = {0};
    text_append_hex(&build_id, file ? file->build_id : mapping->build_id);
    binary->row = profile_module(binaries->profile, without_deleted_mark(mapping->path),
                                 buffer_span(&build_id));
    if (file) {
        give_file(binaries, binary, target, file, mapping->path);
        binary_recognise(binary);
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
    } else if (binary_check_file(binary)) {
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

bool binaries_is_shared_memory(struct span path)
{
    return span_starts_with(path, "/memfd:") || span_starts_with(path, "/dev/") ||
           span_starts_with(path, "/SYSV") || span_starts_with(path, "/anon_hugepage");
}

static struct binary *add_unopened(struct binaries *binaries, const struct target *target,
                                   const struct event_mapping *mapping)
{
    struct elf_file *file = elf_file_create(loaded_image_open(target->memory, mapping));
    if (file && (!mapping->build_id.size || span_same(file->build_id, mapping->build_id)))
        return find_or_add(binaries, target, file, mapping);
    elf_file_destroy(file);
    return add_binary(binaries, target, NULL, mapping);
}

static struct mapped_file open_mapped_file(struct binaries *binaries, const struct target *target,
                                           const struct event_mapping *mapping, uint64_t time)
{
    AUTO_BUFFER start = {0};
    for (enum open_route route = 0; route < ROUTE_COUNT; route++) {
        int fd = mapped_file_open(target, mapping, route);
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
                                            : !mapped_file_is_newer(file->fd, time)))
            return (struct mapped_file){find_or_add(binaries, target, file, mapping), -1};
        elf_file_destroy(file);
    }
    if (binaries_is_shared_memory(mapping->path) && !mapping->build_id.size)
        return (struct mapped_file){NULL, -1};
    return (struct mapped_file){add_unopened(binaries, target, mapping), -1};
}

static struct binary *find_vdso(struct binaries *binaries, const struct target *target,
                                const struct event_mapping *mapping)
{
    // Only a 32-bit process has its vdso this low, and that is another image than ours.
    bool is_ours = mapping->start > UINT32_MAX;
    uint32_t key = KEY_OF_NUMBERS(binaries, mapping->path, is_ours);
    struct binary *binary = map_get_pointer(&binaries->by_key, key);
    if (!binary) {
        struct elf_file *file = is_ours ? elf_file_create(mapped_file_open_vdso()) : NULL;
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
    if (known && binary_check_file(known))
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
