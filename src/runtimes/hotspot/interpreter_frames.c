#include "runtimes/hotspot/interpreter_frames.h"

#include "arch/common/instruction.h"
#include "arch/host.h"

static struct saved_register in_frame(int16_t offset)
{
    return (struct saved_register){SAVED_AT_REGISTER, REGISTER_FP, offset};
}

struct interpreter_rule interpreter_frame_with(int16_t position_slot, uint8_t position_register)
{
    struct interpreter_rule rule = {
        .caller = {CALLER_SP_SLOT, CFA_LOADED, REGISTER_FP,
                   .saved = {in_frame(WORD_SIZE), in_frame(0), {SAVED_NOWHERE, 0, 0}}},
        .slots.places = {in_frame(METHOD_SLOT), in_frame(position_slot)},
    };
    if (position_register != NO_REGISTER)
        rule.slots.places[FRAME_POSITION] =
            (struct saved_register){SAVED_IN_REGISTER, position_register, 0};
    return rule;
}
