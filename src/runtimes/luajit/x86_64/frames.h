// This header says how LuaJIT's interpreter and its traces use the registers and the native stack.
#pragma once

#include "unwind/vm_stack.h"
#include "unwind/walker.h"

static const uint16_t luajit_registers[VM_REGISTER_COUNT] = {
    [VM_POSITION_REGISTER] = REGISTER_RBX,
    [VM_FRAME_REGISTER] = REGISTER_RDX,
    [VM_SPARE_FRAME_REGISTER] = REGISTER_FP,
};

enum { INTERPRETER_FRAME_SIZE = 10 * WORD_SIZE };

// A trace takes over the interpreter's frame, saves two more registers, and adds room for spills.
static inline struct frame_rule luajit_trace_rule(uint32_t spill_size)
{
    return rule_for_fixed_frame(INTERPRETER_FRAME_SIZE + 2 * WORD_SIZE + spill_size);
}
