#include "arch/aarch64/signal_frames.h"

#include "arch/aarch64/abi.h"
#include "base/cursor.h"

// The registers follow a siginfo_t, the start of a ucontext_t, and the address of a fault.
#define SLOT_OF(number) (128 + 176 + WORD_SIZE + (number)*WORD_SIZE)

const struct frame_rule *a64_signal_rule(struct span code)
{
    static const struct frame_rule rule = {
        .cfa_how = CFA_LOADED,
        .cfa_base = REGISTER_SP,
        .cfa_offset = SLOT_OF(REGISTER_SP),
        .is_signal = true,
        .saved = {[SAVED_PC] = {SAVED_AT_REGISTER, REGISTER_SP, SLOT_OF(REGISTER_PC)},
                  [SAVED_FP] = {SAVED_AT_REGISTER, REGISTER_SP, SLOT_OF(REGISTER_FP)},
                  [SAVED_BASE] = {SAVED_AT_REGISTER, REGISTER_SP, SLOT_OF(REGISTER_LR)}},
    };
    // mov x8, #__NR_rt_sigreturn; svc #0.
    struct cursor words = cursor_over(code);
    uint32_t first = cursor_u32(&words), second = cursor_u32(&words);
    return first == 0xd2801168 && second == 0xd4000001 ? &rule : NULL;
}
