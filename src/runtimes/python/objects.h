// These functions read CPython's objects. Any of them may have been freed since a sample saw it, so
// each is believed only if it is still alive and has the right type.
#pragma once

#include "runtimes/common/stack_reader.h"
#include "runtimes/python/layout.h"

#include <iconv.h>

enum python_type { PYTHON_OTHER = 1, PYTHON_CODE, PYTHON_STRING, PYTHON_BYTES };

struct python_objects {
    struct stack_reader reader;
    const struct python_layout *layout;
    struct map types; // by their addresses
    iconv_t to_utf8;
};

struct python_objects *python_objects_create(const struct python_layout *layout,
                                             struct vm_access access);
void python_objects_destroy(struct python_objects *objects);

// Replaces `header` with the object's first `size` bytes.
bool python_read_object(struct python_objects *objects, uint64_t address, enum python_type type,
                        size_t size, struct buffer *header);
// These two replace their buffer too.
bool python_read_string(struct python_objects *objects, uint64_t address, struct buffer *utf8);
bool python_read_bytes(struct python_objects *objects, uint64_t address, struct buffer *bytes);
