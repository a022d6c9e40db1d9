// This header says how LuaJIT's interpreter and its traces use the registers and the native stack.
#pragma once

#include "runtimes/common/reader.h"

struct luajit_frames {
    uint16_t registers[VM_REGISTER_COUNT];
    struct frame_rule (*trace_rule)(uint32_t spill_size);
    // The unwind data treats the interpreter as one function with one frame. This corrects it.
    enum code_owner (*classify_interpreter)(struct code_query *query, struct code_site *site);
    struct frame_rule (*second_rule)(const struct code_query *query);
};

// NULL on a processor where they are not known.
extern const struct luajit_frames *const luajit_frames;
