// These functions read CPython's objects. Any of them may have been freed since a sample saw it, so
// each is believed only if it is still alive and has the right type.
#pragma once

#include "base/cursor.h"
#include "runtimes/python/layout.h"

#include <iconv.h>

enum python_type { PYTHON_OTHER = 1, PYTHON_CODE, PYTHON_STRING, PYTHON_BYTES };

struct python_objects {
    const struct python_layout *layout;
    struct remote_memory *memory;
    struct map types; // by their addresses
    iconv_t to_utf8;
    bool is_denied;
};

void python_objects_init(struct python_objects *objects, const struct python_layout *layout,
                         struct remote_memory *memory);
void python_objects_deinit(struct python_objects *objects);

// 0 if it fails.
uint64_t python_read_word(struct python_objects *objects, uint64_t address);
// Replaces `header` with the object's first `size` bytes.
bool python_read_object(struct python_objects *objects, uint64_t address, enum python_type type,
                        size_t size, struct buffer *header);
// These two replace their buffer too.
bool python_read_string(struct python_objects *objects, uint64_t address, struct buffer *utf8);
bool python_read_bytes(struct python_objects *objects, uint64_t address, struct buffer *bytes);

static inline uint64_t python_field(const struct buffer *header, size_t offset)
{
    struct cursor fields = cursor_over(buffer_span(header));
    cursor_seek(&fields, offset);
    return cursor_u64(&fields);
}
