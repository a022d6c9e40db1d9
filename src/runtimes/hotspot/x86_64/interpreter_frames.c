#include "runtimes/hotspot/interpreter_frames.h"

#include "arch/x86_64/abi.h"
#include "arch/x86_64/instructions.h"
#include "base/cursor.h"

// r13 holds the caller's stack pointer on entry, and then the position.
enum { METHOD_REGISTER = REGISTER_RBX };

// JDK 9 added a slot for the class's mirror.
static int16_t position_slot(uint32_t version)
{
    return version == 8 ? -7 * WORD_SIZE : -8 * WORD_SIZE;
}

static struct saved_register in_register(uint8_t number)
{
    return (struct saved_register){SAVED_IN_REGISTER, number, 0};
}

static struct saved_register at(uint8_t base, int16_t offset)
{
    return (struct saved_register){SAVED_AT_REGISTER, base, offset};
}

static const struct saved_register nowhere = {SAVED_NOWHERE, 0, 0}, unused = {0};

struct interpreter_rule interpreter_whole_frame(uint32_t version, bool is_leaf)
{
    return interpreter_frame_with(position_slot(version), is_leaf ? REGISTER_R13 : NO_REGISTER);
}

static struct interpreter_rule without_frame(uint8_t caller_sp, struct saved_register method)
{
    return (struct interpreter_rule){
        .caller = {.cfa_how = CFA_REGISTER,
                   .cfa_base = caller_sp,
                   .saved = {at(REGISTER_SP, 0), {SAVED_UNCHANGED, 0, 0}, nowhere}},
        .slots.places = {method},
    };
}

struct reading {
    uint32_t version;
    struct interpreter_rule rule;
    enum { BEFORE_FRAME, IN_FRAME, AFTER_FRAME } stage;
    unsigned pushed_slots;
    uint8_t caller_sp; // the register that it was last loaded into
};

// The entry pops the return address to make room for locals, pushes it again, and fills the frame.
static void follow_entry(struct reading *reading, const struct instruction *instruction)
{
    struct interpreter_rule *rule = &reading->rule,
                            whole = interpreter_whole_frame(reading->version, true);
    bool has_frame = rule->caller.saved[SAVED_PC].base == REGISTER_FP;
    if (instruction->kind == INSTRUCTION_POP && instruction->operand == REGISTER_RAX) {
        rule->caller.saved[SAVED_PC] = in_register(REGISTER_RAX);
    } else if (instruction->kind == INSTRUCTION_FP_FROM_SP) {
        memcpy(rule->caller.saved, whole.caller.saved, sizeof whole.caller.saved);
    } else if (!has_frame && instruction->kind == INSTRUCTION_JUMP) {
        *rule =
            without_frame(REGISTER_R13, in_register(METHOD_REGISTER)); // as after a stack overflow
    } else if (has_frame && (instruction->kind == INSTRUCTION_PUSH ||
                             instruction->kind == INSTRUCTION_PUSH_SLOT)) {
        int slot = -WORD_SIZE * (int)++reading->pushed_slots;
        rule->caller = whole.caller;
        if (slot == METHOD_SLOT)
            rule->slots.places[FRAME_METHOD] = whole.slots.places[FRAME_METHOD];
        if (slot == position_slot(reading->version)) {
            *rule = whole;
            reading->stage = IN_FRAME;
        }
    }
}

// The exit loads the caller's stack pointer, leaves the frame, pops the return address and jumps.
static void follow_exit(struct reading *reading, const struct instruction *instruction,
                        struct span bytes)
{
    if (reading->stage == IN_FRAME) {
        // mov REGISTER, [rbp - 8]
        if (bytes.size == 4 && (uint8_t)bytes.data[1] == 0x8b && (bytes.data[2] & 0xc7) == 0x45 &&
            bytes.data[3] == CALLER_SP_SLOT)
            reading->caller_sp = instruction->operand;
        if (span_is(bytes, "\xc9") && reading->caller_sp != NO_REGISTER) {
            reading->rule = without_frame(reading->caller_sp, unused);
            reading->stage = AFTER_FRAME;
        }
    } else if (instruction->kind == INSTRUCTION_POP) {
        reading->rule.caller.saved[SAVED_PC] = in_register(instruction->operand);
    } else if (instruction->kind == INSTRUCTION_RETURN || instruction->kind == INSTRUCTION_JUMP) {
        reading->rule = interpreter_whole_frame(reading->version, true);
        reading->stage = IN_FRAME;
    }
}

struct interpreter_rule interpreter_leaf_frame(uint32_t version, struct span code, size_t offset,
                                               bool is_method_entry)
{
    struct reading reading = {
        .version = version,
        .rule = is_method_entry ? without_frame(REGISTER_R13, in_register(METHOD_REGISTER))
                                : interpreter_whole_frame(version, true),
        .stage = is_method_entry ? BEFORE_FRAME : IN_FRAME,
        .caller_sp = NO_REGISTER,
    };
    struct instruction instruction;
    for (struct cursor cursor = cursor_over(code); cursor.offset < offset;) {
        struct cursor rest = cursor;
        if (!x86_decode(cursor_rest(&rest), 0, &instruction))
            return interpreter_whole_frame(version, true);
        struct span bytes = cursor_bytes(&cursor, instruction.size);
        if (reading.stage == BEFORE_FRAME)
            follow_entry(&reading, &instruction);
        else
            follow_exit(&reading, &instruction, bytes);
    }
    return reading.rule;
}
