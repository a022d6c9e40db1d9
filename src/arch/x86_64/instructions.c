// Decoding is most of the cost of reading generated code, and compilers use few distinct forms. So
// each is remembered by its head: the bytes ahead of its displacement and immediates.
#include "arch/x86_64/instructions.h"

#include "arch/x86_64/decoder.h"
#include "base/cursor.h"

enum { FORM_BITS = 12, LONGEST_HEAD = 6 };

struct form {
    uint64_t head; // its bytes, after a 1
    uint32_t written;
    uint8_t kind, operand;
    uint8_t size : 7;
    bool has_constant : 1;
    uint8_t traits : 7;
    bool has_target : 1;
};

static _Thread_local struct form forms[1 << FORM_BITS];

static struct form *place_of(uint64_t head)
{
    return &forms[head * 0x9e3779b97f4a7c15 >> (64 - FORM_BITS)];
}

static uint64_t read_distance(struct cursor *rest, size_t size)
{
    if (size == sizeof(int8_t))
        return (uint64_t)(int8_t)cursor_u8(rest);
    return size == sizeof(int16_t) ? (uint64_t)(int16_t)cursor_u16(rest)
                                   : (uint64_t)(int32_t)cursor_u32(rest);
}

static bool recall(struct span code, uint64_t address, struct instruction *instruction)
{
    struct cursor bytes = cursor_over(code);
    for (uint64_t head = 1; bytes.offset < LONGEST_HEAD && cursor_left(&bytes);) {
        head = head << 8 | cursor_u8(&bytes);
        const struct form *form = place_of(head);
        if (form->head != head)
            continue;
        if (form->size > code.size)
            return false;
        *instruction = (struct instruction){form->kind, form->size, form->operand, form->written,
                                            .traits = form->traits};
        if (form->has_target)
            instruction->target =
                address + form->size + read_distance(&bytes, form->size - bytes.offset);
        if (form->has_constant)
            instruction->constant = cursor_u64(&bytes);
        return true;
    }
    return false;
}

static void remember(struct span head_bytes, const struct instruction *instruction)
{
    uint64_t head = 1;
    for (struct cursor bytes = cursor_over(head_bytes); cursor_left(&bytes);)
        head = head << 8 | cursor_u8(&bytes);
    *place_of(head) = (struct form){head,
                                    instruction->written,
                                    (uint8_t)instruction->kind,
                                    instruction->operand,
                                    instruction->size & 0x7fU,
                                    instruction->constant,
                                    instruction->traits & 0x7fU,
                                    instruction->target};
}

bool x86_decode(struct span code, uint64_t address, struct instruction *instruction)
{
    if (recall(code, address, instruction))
        return true;
    uint8_t head_size;
    if (!decoder_decode(code, address, instruction, &head_size))
        return false;
    if (head_size && head_size <= LONGEST_HEAD)
        remember((struct span){code.data, head_size}, instruction);
    return true;
}

bool x86_ends_with_call(struct span code)
{
    enum { DIRECT_CALL = 0xe8, DIRECT_CALL_SIZE = 5 };
    if (code.size >= DIRECT_CALL_SIZE &&
        (uint8_t)code.data[code.size - DIRECT_CALL_SIZE] == DIRECT_CALL)
        return true;
    for (size_t size = 2; size <= LONGEST_CALL && size <= code.size; size++) {
        struct instruction instruction;
        if (x86_decode((struct span){code.data + code.size - size, size}, 0, &instruction) &&
            instruction.kind == INSTRUCTION_CALL && instruction.size == size)
            return true;
    }
    return false;
}

void x86_guess_targets(struct span code, uint64_t address, address_list *targets)
{
    uint8_t previous = 0;
    for (struct cursor cursor = cursor_over(code); cursor_left(&cursor);) {
        uint8_t opcode = cursor_u8(&cursor);
        struct cursor operand = cursor;
        uint64_t target = 0;
        if (opcode == 0xe8 || opcode == 0xe9 || (previous == 0x0f && (opcode & 0xf0) == 0x80)) {
            target = (uint64_t)(int32_t)cursor_u32(&operand);
            target += address + operand.offset;
        } else if (opcode == 0xeb) {
            target = (uint64_t)(int8_t)cursor_u8(&operand);
            target += address + operand.offset;
        } else if ((previous & 0xfe) == 0x48 && (opcode & 0xf8) == 0xb8) {
            target = cursor_u64(&operand);
        }
        if (target && !operand.failed)
            vec_push(targets, target);
        previous = opcode;
    }
}
