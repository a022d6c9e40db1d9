// YJIT's code all runs in one native frame, which its entry makes by saving three registers.
#pragma once

#include "arch/common/frame_rule.h"
#include "arch/x86_64/abi.h"

static const struct frame_rule yjit_frame_rule = {
    .cfa_how = CFA_REGISTER,
    .cfa_base = REGISTER_SP,
    .cfa_offset = 4 * WORD_SIZE,
    .saved = {[SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE},
              [SAVED_BASE] = {SAVED_AT_CFA, 0, -4 * WORD_SIZE}},
};
