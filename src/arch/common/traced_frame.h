// A traced frame is what is known about a function's frame at one of its instructions, from
// following it there from its entry.
#pragma once

#include "arch/common/arch.h"

enum { LOST = -1, LARGEST_FRAME = 1 << 30 };

// Depths are distances below the CFA.
struct traced_frame {
    int32_t sp; // or LOST
    int32_t fp; // 0 unless the frame pointer points into this frame
    // Where the caller's frame pointer and the return address are saved. Each is 0 while it is
    // still in its register, or else may be LOST.
    int32_t fp_slot, pc_slot;
};

enum step_result { STEP_INVALID, STEP_TAKEN, STEP_CONTRADICTS };

// How one processor's instructions change a frame.
struct frame_model {
    struct traced_frame entry;
    uint8_t sp_register, fp_register, link_register;
    // Decodes the first instruction, and moves `frame` past it.
    enum step_result (*step)(struct span code, uint64_t address, struct instruction *instruction,
                             struct traced_frame *frame);
};

struct frame_rule traced_frame_rule(const struct frame_model *model, struct traced_frame frame);
