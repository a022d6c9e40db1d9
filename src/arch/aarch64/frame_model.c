#include "arch/aarch64/frame_model.h"

#include "arch/aarch64/abi.h"

// The depth of the address `offset` bytes above a register's.
static int32_t depth_at(const struct traced_frame *frame, uint8_t base, int32_t offset)
{
    int32_t start = base == REGISTER_SP                ? frame->sp
                    : base == REGISTER_FP && frame->fp ? frame->fp
                                                       : LOST;
    int64_t depth = (int64_t)start - offset;
    return start == LOST || depth < 0 || depth > LARGEST_FRAME ? LOST : (int32_t)depth;
}

static int32_t *slot_of(struct traced_frame *frame, uint8_t number)
{
    return number == REGISTER_FP ? &frame->fp_slot : number == REGISTER_LR ? &frame->pc_slot : NULL;
}

static void overwrite(struct traced_frame *frame, uint32_t written)
{
    if (written >> REGISTER_SP)
        frame->sp = LOST;
    if (written >> REGISTER_FP & 1) {
        frame->fp = 0;
        frame->fp_slot = frame->fp_slot ? frame->fp_slot : LOST;
    }
    if (written >> REGISTER_LR & 1 && !frame->pc_slot)
        frame->pc_slot = LOST;
}

bool a64_change_frame(struct traced_frame *frame, const struct a64_instruction *instruction)
{
    const struct transfer *transfer = &instruction->transfer;
    struct traced_frame before = *frame;
    overwrite(frame, instruction->general.written);
    if (transfer->kind == ADDS) {
        int32_t depth = depth_at(&before, transfer->base, transfer->offset);
        if (transfer->registers[0] == REGISTER_SP)
            frame->sp = depth;
        else if (transfer->registers[0] == REGISTER_FP)
            frame->fp = MAX(depth, 0);
    }
    if (transfer->kind != LOADS && transfer->kind != STORES)
        return true;
    if (transfer->base == REGISTER_SP)
        frame->sp = depth_at(&before, REGISTER_SP, transfer->base_change);
    for (int i = 0; i < 2; i++) {
        int32_t *slot = slot_of(frame, transfer->registers[i]);
        int32_t depth = depth_at(&before, transfer->base, transfer->offset + i * WORD_SIZE);
        if (!slot || depth <= 0 || depth > INT16_MAX)
            continue;
        // Only the first copy of a register is the caller's value.
        if (transfer->kind == STORES && !*slot)
            *slot = depth;
        else if (transfer->kind == LOADS && *slot == depth)
            *slot = 0;
    }
    return transfer->kind == STORES || frame->pc_slot != LOST || before.pc_slot == LOST;
}

static enum step_result step(struct span code, uint64_t address, struct instruction *instruction,
                             struct traced_frame *frame)
{
    struct a64_instruction whole;
    if (!a64_decode_at(code, address, 0, &whole))
        return STEP_INVALID;
    *instruction = whole.general;
    return a64_change_frame(frame, &whole) ? STEP_TAKEN : STEP_CONTRADICTS;
}

const struct frame_model a64_frame_model = {{0}, REGISTER_SP, REGISTER_FP, REGISTER_LR, step};

bool a64_frame_depth(struct span prologue, uint64_t *depth)
{
    struct traced_frame frame = a64_frame_model.entry;
    struct a64_instruction next;
    for (size_t offset = 0; a64_decode_at(prologue, 0, offset, &next) &&
                            (!frame.fp || next.general.kind == INSTRUCTION_PLAIN ||
                             next.general.kind == INSTRUCTION_CLOBBER_SP);
         offset += A64_SIZE)
        a64_change_frame(&frame, &next);
    *depth = (uint64_t)(frame.sp - frame.fp);
    return frame.fp && frame.sp >= frame.fp;
}
