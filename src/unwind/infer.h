// Finds the unwind rule for code that has none, by reading on from an instruction until the code
// shows where its return address is: it returns, builds a frame, or takes one down.
//
// Trusting the frame pointer instead would skip the caller of every prologue, epilogue and
// frameless leaf, and V8's interpreter runs in frameless leaves.
#pragma once

#include "base/buffer.h"
#include "unwind/walker.h"

struct code_reader {
    // Replaces `bytes` with up to `size` bytes of code. False if there are none.
    bool (*read)(struct code_reader *reader, uint64_t address, size_t size, struct buffer *bytes);
};

// Sets the site's `source`, `rule` and `has_frame`. False if the code showed nothing, so that the
// frame pointer is only a hope.
bool infer_rule(struct code_site *site, struct code_reader *reader, uint64_t pc,
                bool is_return_address);
// How far a prologue moves the stack pointer below the frame pointer that it sets up.
bool infer_frame_depth(struct span prologue, uint64_t *depth);
