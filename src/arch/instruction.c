#include "arch/instruction.h"

#include "arch/registers.h"

#include <Zydis/Zydis.h>

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

static bool is_offset_from(const ZydisDecodedOperand *operand, ZydisRegister base)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == base &&
           operand->mem.index == ZYDIS_REGISTER_NONE;
}

static bool writes(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                   ZydisRegister wanted)
{
    for (size_t i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            ZydisRegisterGetLargestEnclosing(decoded->machine_mode, operands[i].reg.value) ==
                wanted)
            return true;
    }
    return false;
}

static enum instruction_kind moves_sp(int64_t bytes, int32_t *amount)
{
    *amount = (int32_t)bytes;
    return INSTRUCTION_MOVE_SP;
}

static enum instruction_kind stack_effect(const ZydisDecodedInstruction *decoded,
                                          const ZydisDecodedOperand *operands, int32_t *amount)
{
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    bool to_sp = is_register(to, ZYDIS_REGISTER_RSP), to_fp = is_register(to, ZYDIS_REGISTER_RBP);
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return to_fp ? INSTRUCTION_PUSH_FP : moves_sp(-WORD_SIZE, amount);
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        if (decoded->mnemonic == ZYDIS_MNEMONIC_POP && to_sp)
            break;
        return to_fp ? INSTRUCTION_POP_FP : moves_sp(WORD_SIZE, amount);
    case ZYDIS_MNEMONIC_LEAVE:
        return INSTRUCTION_SP_FROM_FP;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (to_sp && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            bool adds = decoded->mnemonic == ZYDIS_MNEMONIC_ADD;
            return moves_sp(adds ? from->imm.value.s : -from->imm.value.s, amount);
        }
        break;
    case ZYDIS_MNEMONIC_MOV:
        if (to_fp && is_register(from, ZYDIS_REGISTER_RSP))
            return INSTRUCTION_FP_FROM_SP;
        if (to_sp && is_register(from, ZYDIS_REGISTER_RBP))
            return INSTRUCTION_SP_FROM_FP;
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (to_sp && is_offset_from(from, ZYDIS_REGISTER_RSP))
            return moves_sp(from->mem.disp.value, amount);
        if (to_sp && is_offset_from(from, ZYDIS_REGISTER_RBP))
            return INSTRUCTION_SP_FROM_FP;
        break;
    default:
        break;
    }
    if (writes(decoded, operands, ZYDIS_REGISTER_RSP))
        return INSTRUCTION_CLOBBER_SP;
    return writes(decoded, operands, ZYDIS_REGISTER_RBP) ? INSTRUCTION_CLOBBER_FP
                                                         : INSTRUCTION_PLAIN;
}

static enum instruction_kind control_effect(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return INSTRUCTION_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return INSTRUCTION_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return INSTRUCTION_BRANCH;
    case ZYDIS_CATEGORY_RET:
        return INSTRUCTION_RETURN;
    default:
        break;
    }
    bool traps = decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ||
                 decoded->mnemonic == ZYDIS_MNEMONIC_UD2 || decoded->mnemonic == ZYDIS_MNEMONIC_HLT;
    return traps ? INSTRUCTION_TRAP : INSTRUCTION_PLAIN;
}

bool instruction_decode(struct span code, uint64_t address, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands)))
        return false;

    *instruction = (struct instruction){.kind = control_effect(&decoded), .size = decoded.length};
    uint64_t next = address + decoded.length;
    if (instruction->kind == INSTRUCTION_PLAIN)
        instruction->kind = stack_effect(&decoded, operands, &instruction->amount);
    else if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative)
        instruction->target = next + operands[0].imm.value.u;
    else if (is_offset_from(&operands[0], ZYDIS_REGISTER_RIP))
        instruction->slot = next + (uint64_t)operands[0].mem.disp.value;
    return true;
}

bool instruction_ends_with_call(struct span code)
{
    for (size_t size = 2; size <= LONGEST_CALL && size <= code.size; size++) {
        struct instruction instruction;
        if (instruction_decode((struct span){code.data + code.size - size, size}, 0,
                               &instruction) &&
            instruction.kind == INSTRUCTION_CALL && instruction.size == size)
            return true;
    }
    return false;
}
