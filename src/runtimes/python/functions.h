// These functions name the frames of CPython's stack. A code object is read once, and is known by
// its address together with its identity, since another may take its place.
#pragma once

#include "runtimes/python/objects.h"

// Set `objects` and zero the rest.
struct python_functions {
    struct python_objects *objects;
    struct map known;
    uint64_t named_count, unnamed_count; // of frames
};

// It can be used again afterwards.
void python_functions_clear(struct python_functions *functions);
void python_functions_symbolize(struct python_functions *functions, const struct vm_frame *frame,
                                struct frame_sink *sink);
