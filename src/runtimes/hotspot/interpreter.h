// The frames of HotSpot's template interpreter on x86-64.
//
// They hang from rbp, but the caller's stack pointer is kept in the frame, since the interpreter
// extends its caller's frame to hold local variables. While a frame is being built or taken down,
// its parts are in registers.
#pragma once

#include "formats/eh_frame.h"
#include "runtimes/hotspot/structs.h"

// Where to find what an interpreted frame is running.
enum { FRAME_METHOD, FRAME_POSITION, FRAME_SAVED_POSITION, FRAME_WORD_COUNT };

struct interpreter_rule {
    struct frame_rule caller;
    struct saved_register words[FRAME_WORD_COUNT];
};

struct codelet {
    uint64_t start, size;
    bool is_method_entry;
};

// All zeros is an empty one.
struct interpreter {
    VEC(struct codelet) codelets;
};

// False until the JVM has generated it.
bool interpreter_init(struct interpreter *interpreter, struct hotspot *vm);
void interpreter_deinit(struct interpreter *interpreter);
const struct codelet *interpreter_find(const struct interpreter *interpreter, uint64_t address);
// For a frame that is whole, as every caller's is.
struct interpreter_rule interpreter_whole_frame(bool is_leaf);
// For the instruction at `offset` in a codelet's code.
struct interpreter_rule interpreter_leaf_frame(struct span code, size_t offset,
                                               bool is_method_entry);
