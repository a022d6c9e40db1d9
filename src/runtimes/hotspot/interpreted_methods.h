// These functions say which method an interpreted frame is running, and at which bytecode index.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/hotspot/jvm.h"

// All zeros is ready for use.
struct interpreted_methods {
    struct map by_address; // of HotSpot's Method
};

// It can be used again afterwards.
void interpreted_methods_deinit(struct interpreted_methods *methods);
void interpreted_methods_symbolize(struct interpreted_methods *methods, struct jvm *jvm,
                                   const struct vm_frame *frame, struct frame_sink *sink);
