// This function names the frames of CPython's stack. A code object is read once, and is known by
// its address together with its identity, since another may take its place.
#pragma once

#include "runtimes/python/objects.h"

void python_functions_symbolize(struct python_objects *objects, const struct vm_frame *frame,
                                struct frame_sink *sink);
