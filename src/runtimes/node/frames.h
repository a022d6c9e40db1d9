// This header says where V8's frames keep what the reader needs, and which instructions of its
// generated code run without a frame. Each processor's folder defines the second half.
#pragma once

#include "base/buffer.h"
#include "unwind/vm_frame.h"

// The values of a frame. Only the interpreter's has more than the first.
enum { FRAME_OWNER, FRAME_BYTECODE, FRAME_SAVED_OFFSET, FRAME_OFFSET };

// `shared_offset` is that of the SharedFunctionInfo in a closure. `feedback_slot` is where a frame
// that is not optimised has its feedback vector.
struct vm_slots frame_slots_of_function(uint8_t shared_offset, int8_t feedback_slot);
struct vm_slots frame_slots_of_interpreter(uint8_t shared_offset, int8_t feedback_slot);
// The owner is the expression, or its data.
struct vm_slots frame_slots_of_regexp(uint32_t major_version);
// The owner is a closure, or the instance of a WebAssembly module.
struct vm_slots frame_slots_of_owner(void);

struct v8_conventions {
    uint8_t offset_register; // the interpreter's
    uint8_t code_alignment;  // in V8 10
    // Where a regular expression's code has its ninth argument, in V8 10 and from then on.
    int16_t old_regexp_slot, regexp_slot;
};

extern const struct v8_conventions v8_conventions;

// Replaces `section` with an .eh_frame for the code, which is taken to lie at the same address.
void frames_describe(struct span code, uint64_t address, struct buffer *section);
// Moves `offset` to the end of the next bytes that look like a conditional jump of long reach.
bool frames_find_far_branch(struct span code, size_t *offset, uint64_t *target);
