// These functions describe the frames of HotSpot's template interpreter.
//
// They hang from the frame pointer, but the caller's stack pointer is kept in the frame, since the
// interpreter extends its caller's frame to hold local variables. While a frame is being built or
// taken down, its parts are in registers.
#pragma once

#include "base/span.h"
#include "unwind/vm_frame.h"

// The values of an interpreted frame. Only the innermost has the last, which is in a register.
enum { FRAME_METHOD, FRAME_SAVED_POSITION, FRAME_POSITION };

// From the frame pointer.
enum { CALLER_SP_SLOT = -8, METHOD_SLOT = -24 };

struct interpreter_rule {
    struct frame_rule caller;
    struct vm_slots slots;
};

// `position_register` may be NO_REGISTER.
struct interpreter_rule interpreter_frame_with(int16_t position_slot, uint8_t position_register);

// Each processor's folder defines these two.
// For a frame that is whole, as every caller's is.
struct interpreter_rule interpreter_whole_frame(uint32_t version, bool is_leaf);
// For the instruction at `offset` in a codelet's code.
struct interpreter_rule interpreter_leaf_frame(uint32_t version, struct span code, size_t offset,
                                               bool is_method_entry);
