#include "arch/x86_64/frame_model.h"

#include "arch/x86_64/abi.h"
#include "arch/x86_64/instructions.h"

static void move_sp(struct traced_frame *frame, int64_t bytes)
{
    int64_t depth = (int64_t)frame->sp - bytes;
    frame->sp =
        frame->sp == LOST || depth < WORD_SIZE || depth > LARGEST_FRAME ? LOST : (int32_t)depth;
}

static void save_fp(struct traced_frame *frame, int32_t above_sp)
{
    if (!frame->fp_slot && frame->sp != LOST && (int64_t)frame->sp - above_sp > WORD_SIZE &&
        (int64_t)frame->sp - above_sp < INT16_MAX)
        frame->fp_slot = frame->sp - above_sp;
}

static void overwrite_fp(struct traced_frame *frame)
{
    frame->fp = 0;
    frame->fp_slot = frame->fp_slot ? frame->fp_slot : LOST;
}

static void load_fp(struct traced_frame *frame, int32_t above_sp)
{
    bool is_callers =
        frame->sp != LOST && frame->fp_slot > 0 && (int64_t)frame->sp - above_sp == frame->fp_slot;
    // A copy that was pushed in the body and is popped again leaves rbp as it was.
    if (!is_callers && frame->fp &&
        (frame->sp == LOST || (int64_t)frame->sp - above_sp > frame->fp))
        return;
    overwrite_fp(frame);
    if (is_callers)
        frame->fp_slot = 0;
}

static void sp_from_fp(struct traced_frame *frame, int32_t distance)
{
    frame->sp = frame->fp ? frame->fp : LOST;
    move_sp(frame, distance);
}

static void execute(struct traced_frame *frame, const struct instruction *instruction)
{
    switch (instruction->kind) {
    case INSTRUCTION_MOVE_SP:
        move_sp(frame, instruction->amount);
        break;
    case INSTRUCTION_PUSH_FP:
        save_fp(frame, -WORD_SIZE);
        __attribute__((fallthrough));
    case INSTRUCTION_PUSH:
    case INSTRUCTION_PUSH_SLOT:
        move_sp(frame, -WORD_SIZE);
        break;
    case INSTRUCTION_LEAVE:
        sp_from_fp(frame, 0);
        __attribute__((fallthrough));
    case INSTRUCTION_POP_FP:
        load_fp(frame, 0);
        __attribute__((fallthrough));
    case INSTRUCTION_POP:
        move_sp(frame, WORD_SIZE);
        break;
    case INSTRUCTION_STORE_FP:
        save_fp(frame, instruction->amount);
        break;
    case INSTRUCTION_LOAD_FP:
        load_fp(frame, instruction->amount);
        break;
    case INSTRUCTION_FP_FROM_SP:
        overwrite_fp(frame);
        if (frame->sp != LOST && instruction->amount >= 0 && instruction->amount < frame->sp)
            frame->fp = frame->sp - instruction->amount;
        break;
    case INSTRUCTION_SP_FROM_FP:
        sp_from_fp(frame, instruction->amount);
        break;
    case INSTRUCTION_CLOBBER_FP:
        overwrite_fp(frame);
        break;
    case INSTRUCTION_CLOBBER_SP:
        frame->sp = LOST;
        break;
    default:
        break;
    }
}

static enum step_result step(struct span code, uint64_t address, struct instruction *instruction,
                             struct traced_frame *frame)
{
    if (!x86_decode(code, address, instruction))
        return STEP_INVALID;
    // Code that replaces a function in mid-loop pops what that function pushed.
    bool pops_others = instruction->kind == INSTRUCTION_POP_FP && frame->fp_slot == LOST;
    execute(frame, instruction);
    return pops_others ? STEP_CONTRADICTS : STEP_TAKEN;
}

const struct frame_model x86_frame_model = {
    {.sp = WORD_SIZE, .pc_slot = WORD_SIZE}, REGISTER_SP, REGISTER_FP, NO_REGISTER, step};
