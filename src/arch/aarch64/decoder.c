#include "arch/aarch64/decoder.h"

#include "arch/aarch64/abi.h"
#include "base/cursor.h"

// As an operand, the number of the stack pointer more often stands for zero.
enum { ZERO_REGISTER = 31, NOP = 0x1f, PAGE_BITS = 12 };

static int32_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    uint32_t sign = 1U << (width - 1);
    return (int32_t)(a64_field(word, lowest, width) ^ sign) - (int32_t)sign;
}

static uint8_t register_at(uint32_t word, unsigned lowest)
{
    return (uint8_t)a64_field(word, lowest, 5);
}

static uint8_t unless_zero(uint8_t number)
{
    return number == ZERO_REGISTER ? NO_REGISTER : number;
}

static void note_write(struct a64_instruction *out, uint8_t number)
{
    if (number != NO_REGISTER)
        out->general.written |= 1U << number;
}

static void note_addition(struct a64_instruction *out, uint8_t to, uint8_t from, int32_t offset)
{
    out->transfer = (struct transfer){ADDS, from, {to, NO_REGISTER}, .offset = offset};
}

// Of the instructions that set flags, those whose result is dropped are comparisons.
static void note_result(struct a64_instruction *out, bool sets_flags, bool may_be_sp)
{
    uint8_t to = register_at(out->word, 0);
    note_write(out, may_be_sp && !sets_flags ? to : unless_zero(to));
    out->general.traits = sets_flags && to == ZERO_REGISTER ? IS_COMPARISON : 0;
}

static void decode_immediate(struct a64_instruction *out, uint64_t address)
{
    uint32_t word = out->word;
    bool adds = (word & 0x1f000000) == 0x11000000, is_logical = (word & 0x1f800000) == 0x12000000;
    bool sets_flags = adds ? a64_field(word, 29, 1) : is_logical && a64_field(word, 29, 2) == 3;
    note_result(out, sets_flags, adds || is_logical);
    if ((word & 0xbf800000) == 0x91000000) {
        int32_t amount = (int32_t)(a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1));
        note_addition(out, register_at(word, 0), register_at(word, 5),
                      a64_field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0x1f000000) == 0x10000000) { // adr, adrp
        uint64_t distance = (uint64_t)(signed_field(word, 5, 19) * 4) + a64_field(word, 29, 2);
        out->transfer = (struct transfer){
            TAKES_ADDRESS,
            NO_REGISTER,
            {unless_zero(register_at(word, 0)), NO_REGISTER},
            .address =
                word >> 31 ? ((address >> PAGE_BITS) + distance) << PAGE_BITS : address + distance};
    }
}

static void decode_registers(struct a64_instruction *out)
{
    uint32_t word = out->word;
    if ((word & 0x1fe00000) == 0x1a400000) // a conditional comparison
        return;
    bool adds = (word & 0x1f000000) == 0x0b000000, is_logical = (word & 0x1f000000) == 0x0a000000;
    bool sets_flags = adds ? a64_field(word, 29, 1) : is_logical && a64_field(word, 29, 2) == 3;
    note_result(out, sets_flags, adds && a64_field(word, 21, 1));
    if ((word & 0xffe0ffe0) == 0xaa0003e0 && register_at(word, 0) != ZERO_REGISTER &&
        register_at(word, 16) != ZERO_REGISTER) // mov
        note_addition(out, register_at(word, 0), register_at(word, 16), 0);
}

static void note_jump(struct a64_instruction *out, enum instruction_kind kind, uint64_t address,
                      int32_t words)
{
    out->general.kind = kind;
    out->general.target = address + (uint64_t)((int64_t)words * A64_SIZE);
}

// With or without pointer authentication, which never changes where the jump goes.
static void decode_indirect_jump(struct a64_instruction *out)
{
    static const enum instruction_kind kinds[] = {INSTRUCTION_JUMP, INSTRUCTION_CALL,
                                                  INSTRUCTION_RETURN};
    uint32_t operation = a64_field(out->word, 21, 3);
    out->general.kind = operation < ARRAY_LENGTH(kinds) ? kinds[operation] : INSTRUCTION_TRAP;
    bool is_signed_return = out->general.kind == INSTRUCTION_RETURN && a64_field(out->word, 11, 1);
    out->general.operand = is_signed_return ? REGISTER_LR : unless_zero(register_at(out->word, 5));
}

static void decode_control(struct a64_instruction *out, uint64_t address)
{
    uint32_t word = out->word;
    if ((word & 0x7c000000) == 0x14000000)
        note_jump(out, word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP, address,
                  signed_field(word, 0, 26));
    else if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54)
        note_jump(out, INSTRUCTION_BRANCH, address, signed_field(word, 5, 19));
    else if ((word & 0x7e000000) == 0x36000000)
        note_jump(out, INSTRUCTION_BRANCH, address, signed_field(word, 5, 14));
    else if ((word & 0xfe000000) == 0xd6000000)
        decode_indirect_jump(out);
    else if ((word & 0xffe0001f) == 0xd4000001)
        out->general.traits = IS_SYSTEM_CALL;
    else if (word >> 24 == 0xd4)
        out->general.kind = INSTRUCTION_TRAP;
    else if (word == (0xd5032000 | NOP))
        out->general.traits = IS_PADDING;
    else if (word >> 20 == 0xd53) // mrs
        note_write(out, unless_zero(register_at(word, 0)));
    if (out->general.kind == INSTRUCTION_CALL)
        note_write(out, REGISTER_LR);
}

enum indexing { IS_AT_OFFSET, MOVES_BASE_AFTER = 1, MOVES_BASE_BEFORE = 3 };

struct access {
    bool loads, is_whole;
    uint8_t first, second;
    int32_t offset;
    uint32_t indexing;
};

static void note_access(struct a64_instruction *out, struct access access)
{
    bool is_vector = a64_field(out->word, 26, 1), is_followed = access.is_whole && !is_vector;
    bool moves_base = access.indexing == MOVES_BASE_AFTER || access.indexing == MOVES_BASE_BEFORE;
    out->transfer = (struct transfer){
        access.loads ? LOADS : STORES,
        register_at(out->word, 5),
        {is_followed ? access.first : NO_REGISTER, is_followed ? access.second : NO_REGISTER},
        .offset = access.indexing == MOVES_BASE_AFTER ? 0 : access.offset,
        .base_change = moves_base ? access.offset : 0,
    };
    note_write(out, moves_base ? out->transfer.base : NO_REGISTER);
    if (access.loads && !is_vector) {
        note_write(out, access.first);
        note_write(out, access.second);
    }
}

static void decode_pair(struct a64_instruction *out)
{
    uint32_t word = out->word, width = a64_field(word, 30, 2);
    int32_t size = a64_field(word, 26, 1) ? 4 << width : width == 2 ? WORD_SIZE : 4;
    note_access(out, (struct access){a64_field(word, 22, 1), width == 2,
                                     unless_zero(register_at(word, 0)),
                                     unless_zero(register_at(word, 10)),
                                     signed_field(word, 15, 7) * size, a64_field(word, 23, 2)});
}

static void decode_single(struct a64_instruction *out)
{
    uint32_t word = out->word, width = a64_field(word, 30, 2), operation = a64_field(word, 22, 2);
    bool is_vector = a64_field(word, 26, 1),
         prefetches = !is_vector && width == 3 && operation == 2;
    struct access access = {is_vector ? operation & 1 : operation != 0, width == 3,
                            prefetches ? NO_REGISTER : unless_zero(register_at(word, 0)),
                            .second = NO_REGISTER};
    if (a64_field(word, 24, 1)) {
        access.offset =
            (int32_t)(a64_field(word, 10, 12) << (is_vector && operation & 2 ? 4 : width));
    } else if (!a64_field(word, 21, 1)) {
        access.offset = signed_field(word, 12, 9);
        access.indexing = a64_field(word, 10, 2);
    } else {
        // Its offset is in a register, or it is atomic and gives the old value.
        bool gives_value = access.loads || a64_field(word, 10, 2) != 2;
        note_write(out, gives_value && !is_vector ? access.first : NO_REGISTER);
        return;
    }
    note_access(out, access);
}

static void decode_memory(struct a64_instruction *out, uint64_t address)
{
    uint32_t word = out->word;
    uint8_t first = unless_zero(register_at(word, 0));
    if ((word & 0x3a000000) == 0x28000000) {
        decode_pair(out);
    } else if ((word & 0x3a000000) == 0x38000000) {
        decode_single(out);
    } else if ((word & 0x3b000000) == 0x18000000) {
        note_write(out, a64_field(word, 26, 1) || word >> 30 == 3 ? NO_REGISTER : first);
        out->transfer = (struct transfer){
            LOADS_LITERAL,
            NO_REGISTER,
            {NO_REGISTER, NO_REGISTER},
            .address = address + (uint64_t)(signed_field(word, 5, 19) * A64_SIZE)};
    } else if ((word & 0x3f000000) == 0x08000000) { // exclusive, ordered, or compare-and-swap
        bool swaps = a64_field(word, 23, 1) && a64_field(word, 21, 1);
        note_write(out,
                   a64_field(word, 22, 1) && !swaps ? first : unless_zero(register_at(word, 16)));
    } else if ((word & 0xbe800000) == 0x0c800000) { // several vectors, after which the base moves
        note_write(out, register_at(word, 5));
    }
}

// Of the instructions on vectors, only these few give a general register.
static void decode_vector(struct a64_instruction *out)
{
    uint32_t word = out->word, conversion = a64_field(word, 16, 3);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 && conversion / 2 != 1 && conversion != 7;
    if (converts || (word & 0xbfe0ec00) == 0x0e002c00)
        note_write(out, unless_zero(register_at(word, 0)));
    else if ((word & 0xffa0f800) == 0x04205000) // adds a multiple of the vectors' length
        note_write(out, register_at(word, 0));
}

bool a64_decode_at(struct span code, uint64_t address, size_t offset,
                   struct a64_instruction *instruction)
{
    struct cursor bytes = cursor_over(code);
    cursor_seek(&bytes, offset);
    uint32_t word = cursor_u32(&bytes), group = a64_field(word, 25, 4);
    address += offset;
    bool is_undefined = word >> 16 == 0, is_matrix = !group && word >> 31;
    if (bytes.failed || address % A64_SIZE || group == 1 || group == 3 ||
        (!group && !is_undefined && !is_matrix))
        return false;
    *instruction = (struct a64_instruction){
        {is_undefined ? INSTRUCTION_TRAP : INSTRUCTION_PLAIN, A64_SIZE, .operand = NO_REGISTER},
        .word = word};
    if (group >> 1 == 4)
        decode_immediate(instruction, address);
    else if (group >> 1 == 5)
        decode_control(instruction, address);
    else if ((group & 5) == 4)
        decode_memory(instruction, address);
    else if ((group & 7) == 5)
        decode_registers(instruction);
    else
        decode_vector(instruction);
    struct instruction *general = &instruction->general;
    if (general->kind == INSTRUCTION_PLAIN && general->written >> REGISTER_SP)
        general->kind = INSTRUCTION_CLOBBER_SP;
    else if (general->kind == INSTRUCTION_PLAIN && general->written >> REGISTER_FP & 1)
        general->kind = INSTRUCTION_CLOBBER_FP;
    return true;
}
