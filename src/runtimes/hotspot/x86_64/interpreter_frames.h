// These functions describe the frames of HotSpot's template interpreter on x86-64.
//
// They hang from rbp, but the caller's stack pointer is kept in the frame, since the interpreter
// extends its caller's frame to hold local variables. While a frame is being built or taken down,
// its parts are in registers.
#pragma once

#include "base/span.h"
#include "unwind/vm_frame.h"

// The values of an interpreted frame. Only the innermost has the last, which is in a register.
enum { FRAME_METHOD, FRAME_SAVED_POSITION, FRAME_POSITION };

struct interpreter_rule {
    struct frame_rule caller;
    struct vm_slots slots;
};

// For a frame that is whole, as every caller's is.
struct interpreter_rule interpreter_whole_frame(uint32_t version, bool is_leaf);
// For the instruction at `offset` in a codelet's code.
struct interpreter_rule interpreter_leaf_frame(uint32_t version, struct span code, size_t offset,
                                               bool is_method_entry);
