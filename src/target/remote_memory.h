// Every read of a target's memory goes through this interface. A live process supplies one (see
// process_handle.h), and a saved replay case supplies another.
#pragma once

#include "base/buffer.h"

enum read_status {
    READ_DONE,
    READ_UNMAPPED,
    READ_DENIED,
    READ_GONE, // the program has exited, or has been replaced by an exec
};

struct remote_memory {
    // Reads as much as it can, up to `*size`, which becomes how much that was.
    enum read_status (*read)(struct remote_memory *memory, uint64_t address, void *to,
                             size_t *size);
};

// Replaces `bytes` with as much as is readable, up to `size`. A NULL `memory` has gone. This never
// stops the process, so what is read may be changing.
enum read_status remote_memory_read(struct remote_memory *memory, uint64_t address, size_t size,
                                    struct buffer *bytes);
