// These functions say how LuaJIT's interpreter and its traces use the registers and the native
// stack.
#pragma once

#include "runtimes/common/reader.h"

void luajit_name_registers(uint16_t *registers);
struct frame_rule luajit_trace_rule(uint32_t spill_size);
// The unwind data treats the interpreter as one function with one frame. This corrects it.
enum code_owner luajit_classify_interpreter(struct code_query *query, struct code_site *site);
struct frame_rule luajit_second_rule(const struct code_query *query);
