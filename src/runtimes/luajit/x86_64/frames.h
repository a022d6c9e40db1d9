// This header says how LuaJIT's interpreter and its traces use the registers and the native stack.
#pragma once

#include "unwind/vm_stack.h"
#include "unwind/walker.h"

static const uint16_t luajit_registers[VM_REGISTER_COUNT] = {
    [VM_POSITION_REGISTER] = REGISTER_RBX,
    [VM_FRAME_REGISTER] = REGISTER_RDX,
    [VM_SPARE_FRAME_REGISTER] = REGISTER_FP,
};

enum { INTERPRETER_FRAME_SIZE = 10 * WORD_SIZE, COROUTINE_NATIVE_FRAME = 80 };

// A trace takes over the interpreter's frame, saves two more registers, and adds room for spills.
static inline struct frame_rule luajit_trace_rule(uint32_t spill_size)
{
    return rule_for_fixed_frame(INTERPRETER_FRAME_SIZE + 2 * WORD_SIZE + spill_size);
}

// The handler of a trace's exit has all registers saved below the trace's frame. Which trace that
// was is unknown, so this can only try the usual sizes: without room for spills, and with the
// least.
static inline struct frame_rule luajit_exit_rule(bool has_spills)
{
    return luajit_trace_rule((32 + (has_spills ? 2 : 0)) * WORD_SIZE);
}
