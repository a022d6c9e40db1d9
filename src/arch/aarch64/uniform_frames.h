// A VM's compiler gives a function one frame, which holds everywhere but in its prologues, in its
// epilogues and around a few calls. So one straight pass finds the rules, also for the code that
// only an exception or a table of jumps leads to.
#pragma once

#include "arch/common/arch.h"

// `size` is that of the frame, with the return address and the caller's frame pointer at its top.
// It is 0 for a frame of changing size, which hangs from the frame pointer. `visit` gets offsets.
void a64_describe_uniform_frame(struct span code, uint32_t size, rule_visitor *visit,
                                void *context);
