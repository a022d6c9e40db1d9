#include "arch/x86_64/shape.h"

#include <Zydis/Zydis.h>

// A constant whose lower half is 0 is more likely a tagged integer or a floating-point number.
static bool looks_like_address(const ZydisDecodedOperand *operand)
{
    uint64_t value = operand->imm.value.u;
    return operand->imm.is_relative ||
           (operand->size == 64 && value >> 16 && !(value >> 47) && (uint32_t)value);
}

static void append_memory(const ZydisDecodedOperand *operand, struct buffer *shape)
{
    ZydisRegister base = operand->mem.base;
    bool is_on_stack = base == ZYDIS_REGISTER_RSP || base == ZYDIS_REGISTER_RBP;
    bool is_fixed = base == ZYDIS_REGISTER_RIP ||
                    (base == ZYDIS_REGISTER_NONE && operand->mem.segment != ZYDIS_REGISTER_FS);
    buffer_u8(shape, (uint8_t)(is_on_stack << 1 | is_fixed));
    buffer_u8(shape, operand->mem.index == ZYDIS_REGISTER_NONE ? 0 : operand->mem.scale);
    buffer_sleb(shape, is_on_stack || is_fixed ? 0 : operand->mem.disp.value);
}

void x86_append_shape(struct span code, struct buffer *shape)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands))) {
        buffer_append(shape, code.data, code.size);
        return;
    }
    buffer_uleb(shape, decoded.mnemonic);
    buffer_u8(shape, (decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0);
    for (const ZydisDecodedOperand *operand = operands;
         operand < operands + decoded.operand_count_visible; operand++) {
        buffer_u8(shape, (uint8_t)operand->type);
        if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            buffer_uleb(shape, operand->size);
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            buffer_u8(shape, operand->reg.value == ZYDIS_REGISTER_RSP);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            append_memory(operand, shape);
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !looks_like_address(operand))
            buffer_sleb(shape, operand->imm.value.s);
    }
}
