// These functions make unwind data for the methods that HotSpot compiles. Each processor's folder
// defines them.
//
// A method's frame has one size everywhere but in its prologues and epilogues.
#pragma once

#include "base/buffer.h"

// Replaces `section` with an .eh_frame that is taken to lie at the code's own address.
void compiled_frames_describe(struct span code, uint64_t address, uint32_t frame_size,
                              struct buffer *section);
// Whether `code` starts with the handler that a deoptimised frame returns to, where no call is.
bool compiled_frames_is_deopt_handler(struct span code);
// Whether it starts with the stub that brings back more of a virtual thread's frames from the heap.
bool compiled_frames_is_return_barrier(struct span code);
// The return address of an uncommon trap's call, from the stack as the stub for those enters C++.
uint64_t compiled_frames_find_trap(struct span stack);
