#include "runtimes/dotnet/assemblies.h"

#include "base/io.h"
#include "base/text.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/dotnet/nettrace.h"

enum { MOST_ASSEMBLIES = 1 << 16, LARGEST_FILE = 256 << 20 };

static void assembly_destroy(struct assembly *assembly)
{
    buffer_deinit(&assembly->path);
    buffer_deinit(&assembly->pdb_name);
    buffer_deinit(&assembly->pdb_bytes);
    map_each (slot, &assembly->documents)
        free(slot->pointer);
    map_deinit(&assembly->documents);
    free(assembly);
}

void assemblies_deinit(struct assemblies *all)
{
    map_each (slot, &all->by_id)
        assembly_destroy(slot->pointer);
    map_deinit(&all->by_id);
}

// The PDB's path is the one that it was built under, perhaps on Windows.
void assemblies_add(struct assemblies *all, struct span payload)
{
    struct cursor fields = cursor_over(payload);
    uint64_t id = cursor_u64(&fields);
    cursor_skip(&fields, 16);
    struct span path = nettrace_take_text(&fields);
    nettrace_take_text(&fields);
    cursor_u16(&fields);
    struct span guid = cursor_bytes(&fields, sizeof(struct assembly){0}.pdb_guid);
    cursor_u32(&fields);
    struct span built_as = nettrace_take_text(&fields);
    struct assembly *known = map_get_pointer(&all->by_id, id);
    // An assembly that was unloaded may leave its id to another.
    if (fields.failed || all->by_id.count == MOST_ASSEMBLIES ||
        (known && memcmp(known->pdb_guid, guid.data, guid.size) == 0))
        return;
    struct assembly *assembly = memory_zeroed(1, sizeof *assembly);
    map_set_pointer(&all->by_id, id, assembly);
    if (known)
        assembly_destroy(known);
    memcpy(assembly->pdb_guid, guid.data, guid.size);
    text_append_decoded(&assembly->path, path, "UTF-16LE");
    AUTO_BUFFER whole = {0};
    text_append_decoded(&whole, built_as, "UTF-16LE");
    struct span folder = span_base_name(buffer_span(&whole)), name = folder;
    name_take_after_last(&folder, '\\', &name);
    name_append(&assembly->pdb_name, name);
}

static bool read_file(struct assemblies *all, const char *path, struct buffer *bytes)
{
    AUTO_CLOSE int fd = all->files->open(all->files, path);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= LARGEST_FILE &&
           vec_try_reserve(bytes, (size_t)status.st_size) &&
           io_read_at(fd, 0, (size_t)status.st_size, bytes);
}

// One from another build would give wrong lines.
static bool is_own_pdb(struct assembly *assembly)
{
    return portable_pdb_init(&assembly->pdb, buffer_span(&assembly->pdb_bytes)) &&
           memcmp(assembly->pdb.id.data, assembly->pdb_guid, sizeof assembly->pdb_guid) == 0;
}

static bool load_pdb(struct assemblies *all, struct assembly *assembly)
{
    struct span path = buffer_span(&assembly->path);
    AUTO_FREE char *beside = memory_format("%.*s%s", (int)(path.size - span_base_name(path).size),
                                           path.data, buffer_text(&assembly->pdb_name));
    if (read_file(all, beside, &assembly->pdb_bytes) && is_own_pdb(assembly))
        return true;
    AUTO_BUFFER image = {0};
    return read_file(all, buffer_text(&assembly->path), &image) &&
           portable_pdb_extract(buffer_span(&image), &assembly->pdb_bytes) && is_own_pdb(assembly);
}

const struct portable_pdb *assembly_pdb(struct assemblies *all, struct assembly *assembly)
{
    if (!assembly->has_sought_pdb && assembly->pdb_name.count)
        assembly->has_pdb = load_pdb(all, assembly);
    assembly->has_sought_pdb = true;
    return assembly->has_pdb ? &assembly->pdb : NULL;
}

struct span assembly_document(struct assembly *assembly, uint32_t number)
{
    char *known = map_get_pointer(&assembly->documents, number);
    if (!known) {
        AUTO_BUFFER path = {0};
        portable_pdb_append_path(&assembly->pdb, number, &path);
        map_set_pointer(&assembly->documents, number,
                        known = memory_format("%s", buffer_text(&path)));
    }
    return span_of(known);
}
