#include "arch/common/traced_frame.h"

struct frame_rule traced_frame_rule(const struct frame_model *model, struct traced_frame frame)
{
    if ((!frame.fp && frame.sp == LOST) || frame.pc_slot == LOST)
        return (struct frame_rule){.cfa_how = CFA_UNKNOWN};
    struct frame_rule rule = {
        .cfa_how = CFA_REGISTER,
        .cfa_base = frame.fp ? model->fp_register : model->sp_register,
        .cfa_offset = frame.fp ? frame.fp : frame.sp,
        .saved[SAVED_PC] = {SAVED_AT_CFA, 0, (int16_t)-frame.pc_slot},
        .saved[SAVED_BASE].how = SAVED_NOWHERE,
    };
    if (!frame.pc_slot)
        rule.saved[SAVED_PC] = (struct saved_register){SAVED_IN_REGISTER, model->link_register, 0};
    if (frame.fp_slot > 0)
        rule.saved[SAVED_FP] = (struct saved_register){SAVED_AT_CFA, 0, (int16_t)-frame.fp_slot};
    else if (frame.fp_slot == LOST)
        rule.saved[SAVED_FP].how = SAVED_NOWHERE;
    return rule;
}
