// This model says what A64's instructions do to a frame.
#pragma once

#include "arch/aarch64/decoder.h"
#include "arch/common/traced_frame.h"

extern const struct frame_model a64_frame_model;

// False if the instruction restores a return address that the frame has never saved.
bool a64_change_frame(struct traced_frame *frame, const struct a64_instruction *instruction);
bool a64_frame_depth(struct span prologue, uint64_t *depth);
