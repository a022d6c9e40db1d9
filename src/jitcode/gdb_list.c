#include "jitcode/gdb_list.h"

#include "base/interner.h"

// An object ends with its names and its section headers, which hold its addresses.
enum { TELLING_SIZE = 4096, ACTION_UNREGISTER = 2 };

enum read_status gdb_read_descriptor(const struct target *target, uint64_t address,
                                     struct gdb_descriptor *descriptor)
{
    AUTO_BUFFER bytes = {0};
    enum read_status status =
        remote_memory_read(target->memory, address, 3 * sizeof(uint64_t), &bytes);
    struct cursor cursor = cursor_over(buffer_span(&bytes));
    uint32_t version = cursor_u32(&cursor);
    descriptor->was_removal = cursor_u32(&cursor) == ACTION_UNREGISTER;
    descriptor->relevant = cursor_u64(&cursor);
    descriptor->first = cursor_u64(&cursor);
    return status == READ_DONE && (cursor.failed || version != 1) ? READ_UNMAPPED : status;
}

bool gdb_read_entry(const struct target *target, uint64_t address, struct gdb_entry *entry)
{
    AUTO_BUFFER bytes = {0};
    target_read_memory(target, address, 4 * sizeof(uint64_t), &bytes);
    struct cursor cursor = cursor_over(buffer_span(&bytes));
    entry->address = address;
    entry->next = cursor_u64(&cursor);
    entry->previous = cursor_u64(&cursor);
    entry->object = cursor_u64(&cursor);
    entry->size = cursor_u64(&cursor);
    if (cursor.failed)
        return false;
    // JITLink frees the objects of code that is removed, and leaves their entries in the list.
    size_t size = MIN(entry->size, TELLING_SIZE);
    target_read_memory(target, entry->object + entry->size - size, size, &bytes);
    buffer_u64(&bytes, address);
    buffer_u64(&bytes, entry->object);
    buffer_u64(&bytes, entry->size);
    entry->identity = hash_bytes(buffer_span(&bytes));
    return true;
}

bool gdb_read_object(const struct target *target, const struct gdb_entry *entry,
                     struct buffer *object)
{
    struct gdb_entry again;
    return target_read_memory(target, entry->object, entry->size, object) &&
           object->count == entry->size && gdb_read_entry(target, entry->address, &again) &&
           again.identity == entry->identity;
}
