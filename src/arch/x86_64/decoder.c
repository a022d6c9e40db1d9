#include "arch/x86_64/decoder.h"

#include "arch/x86_64/abi.h"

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

static uint8_t number_of(const ZydisDecodedOperand *operand)
{
    // Zydis lists them in encoding order.
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NO_REGISTER;
    unsigned index =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) -
        ZYDIS_REGISTER_RAX;
    return index < sizeof numbers ? numbers[index] : NO_REGISTER;
}

static uint32_t written_registers(const ZydisDecodedInstruction *decoded,
                                  const ZydisDecodedOperand *operands)
{
    uint32_t written = 0;
    for (size_t i = 0; i < decoded->operand_count; i++) {
        uint8_t number = number_of(&operands[i]);
        if (number != NO_REGISTER && (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            written |= 1U << number;
    }
    return written;
}

static enum instruction_kind moves_sp(int64_t bytes, struct instruction *instruction)
{
    instruction->amount = (int32_t)bytes;
    return INSTRUCTION_MOVE_SP;
}

static enum instruction_kind with_offset(enum instruction_kind kind,
                                         const ZydisDecodedOperand *memory,
                                         struct instruction *instruction)
{
    instruction->amount = (int32_t)memory->mem.disp.value;
    return kind;
}

static enum instruction_kind stack_effect(const ZydisDecodedInstruction *decoded,
                                          const ZydisDecodedOperand *operands,
                                          struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    bool to_sp = is_register(to, ZYDIS_REGISTER_RSP), to_fp = is_register(to, ZYDIS_REGISTER_RBP);
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        if (is_offset_from(to, ZYDIS_REGISTER_RSP))
            return with_offset(INSTRUCTION_PUSH_SLOT, to, instruction);
        return to_fp ? INSTRUCTION_PUSH_FP : INSTRUCTION_PUSH;
    case ZYDIS_MNEMONIC_POP:
        if (to_sp)
            break;
        return to_fp ? INSTRUCTION_POP_FP : INSTRUCTION_POP;
    case ZYDIS_MNEMONIC_PUSHFQ:
        return moves_sp(-WORD_SIZE, instruction);
    case ZYDIS_MNEMONIC_POPFQ:
        return moves_sp(WORD_SIZE, instruction);
    case ZYDIS_MNEMONIC_LEAVE:
        return INSTRUCTION_LEAVE;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (to_sp && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            bool adds = decoded->mnemonic == ZYDIS_MNEMONIC_ADD;
            return moves_sp(adds ? from->imm.value.s : -from->imm.value.s, instruction);
        }
        break;
    case ZYDIS_MNEMONIC_MOV:
        if (to_fp && is_register(from, ZYDIS_REGISTER_RSP))
            return INSTRUCTION_FP_FROM_SP;
        if (to_sp && is_register(from, ZYDIS_REGISTER_RBP))
            return INSTRUCTION_SP_FROM_FP;
        if (to_fp && is_offset_from(from, ZYDIS_REGISTER_RSP))
            return with_offset(INSTRUCTION_LOAD_FP, from, instruction);
        if (is_offset_from(to, ZYDIS_REGISTER_RSP) && is_register(from, ZYDIS_REGISTER_RBP))
            return with_offset(INSTRUCTION_STORE_FP, to, instruction);
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (to_fp && is_offset_from(from, ZYDIS_REGISTER_RSP))
            return with_offset(INSTRUCTION_FP_FROM_SP, from, instruction);
        if (to_sp && is_offset_from(from, ZYDIS_REGISTER_RSP))
            return moves_sp(from->mem.disp.value, instruction);
        if (to_sp && is_offset_from(from, ZYDIS_REGISTER_RBP))
            return with_offset(INSTRUCTION_SP_FROM_FP, from, instruction);
        break;
    default:
        break;
    }
    if (instruction->written >> REGISTER_SP & 1)
        return INSTRUCTION_CLOBBER_SP;
    return instruction->written >> REGISTER_FP & 1 ? INSTRUCTION_CLOBBER_FP : INSTRUCTION_PLAIN;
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

static uint8_t traits_of(const ZydisDecodedInstruction *decoded)
{
    if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP &&
        decoded->attributes &
            (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        return IS_INTERRUPTIBLE;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return IS_PADDING;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        return IS_COMPARISON;
    case ZYDIS_MNEMONIC_SYSCALL:
        return IS_SYSTEM_CALL;
    default:
        return 0;
    }
}

static uint8_t deciding_head_size(const ZydisDecodedInstruction *decoded,
                                  const struct instruction *instruction)
{
    bool has_amount =
        instruction->kind == INSTRUCTION_MOVE_SP || instruction->kind == INSTRUCTION_PUSH_SLOT ||
        instruction->kind == INSTRUCTION_STORE_FP || instruction->kind == INSTRUCTION_LOAD_FP ||
        instruction->kind == INSTRUCTION_FP_FROM_SP || instruction->kind == INSTRUCTION_SP_FROM_FP;
    bool has_slot = decoded->raw.disp.size && decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE &&
                    control_effect(decoded) != INSTRUCTION_PLAIN;
    bool seems_indirect = decoded->raw.imm[0].is_relative && !instruction->target;
    uint8_t size = decoded->raw.disp.size     ? decoded->raw.disp.offset
                   : decoded->raw.imm[0].size ? decoded->raw.imm[0].offset
                                              : decoded->length;
    bool seems_without_constant = decoded->raw.imm[0].size == 64 && !instruction->constant;
    // 3DNow! has its opcode at the end.
    return has_amount || has_slot || seems_indirect || seems_without_constant ||
                   decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW
               ? 0
               : size;
}

static bool decode_fully(struct span code, ZydisDecodedInstruction *decoded,
                         ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, decoded, operands));
}

uint64_t decoder_data_operand(struct span function, uint64_t address, size_t offset)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct span code = {function.data + offset, function.size - offset};
    size_t count = decode_fully(code, &decoded, operands) ? decoded.operand_count_visible : 0;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + count; operand++) {
        if (is_offset_from(operand, ZYDIS_REGISTER_RIP))
            return address + offset + decoded.length + (uint64_t)operand->mem.disp.value;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RSP &&
            operand->mem.segment != ZYDIS_REGISTER_FS)
            return (uint64_t)operand->mem.disp.value;
    }
    return 0;
}

bool decoder_decode(struct span code, uint64_t address, struct instruction *instruction,
                    uint8_t *head_size)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode_fully(code, &decoded, operands))
        return false;

    *instruction = (struct instruction){
        .kind = control_effect(&decoded),
        .size = decoded.length,
        .operand = number_of(&operands[0]),
        .written = written_registers(&decoded, operands),
        .traits = traits_of(&decoded),
    };
    uint64_t next = address + decoded.length;
    if (decoded.raw.imm[0].size == 64)
        instruction->constant = decoded.raw.imm[0].value.u;
    if (instruction->kind == INSTRUCTION_PLAIN)
        instruction->kind = stack_effect(&decoded, operands, instruction);
    else if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative)
        instruction->target = next + operands[0].imm.value.u;
    else if (is_offset_from(&operands[0], ZYDIS_REGISTER_RIP))
        instruction->slot = next + (uint64_t)operands[0].mem.disp.value;
    *head_size = deciding_head_size(&decoded, instruction);
    return true;
}
