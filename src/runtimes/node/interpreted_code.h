// These functions name the frames of Ignition, V8's interpreter.
//
// Such a frame points to its bytecode and to its closure. It gets a name only if those two agree,
// which they no longer do once the collector has put something else in the place of either.
#pragma once

#include "runtimes/node/collections.h"
#include "runtimes/node/scripts.h"

// Set the first two and zero the rest.
struct interpreted_code {
    struct scripts *scripts;
    struct collections *collections;
    struct map by_bytecode;
};

// It can be used again afterwards.
void interpreted_code_clear(struct interpreted_code *code);
// Returns whether it could name the frame.
bool interpreted_code_symbolize(struct interpreted_code *code, const struct vm_frame *frame,
                                struct frame_sink *sink);
