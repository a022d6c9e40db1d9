#include "target/remote_memory.h"

enum read_status remote_memory_read(struct remote_memory *memory, uint64_t address, size_t size,
                                    struct buffer *bytes)
{
    bytes->count = 0;
    if (!memory)
        return READ_GONE;
    if (!size || !vec_try_reserve(bytes, size))
        return READ_UNMAPPED;
    enum read_status status = memory->read(memory, address, bytes->items, &size);
    bytes->count = status == READ_DONE ? size : 0;
    return status;
}
