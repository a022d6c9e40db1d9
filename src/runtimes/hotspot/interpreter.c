#include "runtimes/hotspot/interpreter.h"

#include "arch/registers.h"
#include "arch/x86_64/instructions.h"

enum {
    WORD = sizeof(uint64_t),
    // Registers. The last holds the caller's stack pointer on entry, and then the position.
    RAX = 0,
    METHOD_REGISTER = REGISTER_BASE,
    R13 = 13,
    // Slots, from rbp.
    CALLER_SP_SLOT = -1 * WORD,
    METHOD_SLOT = -3 * WORD,
    POSITION_SLOT = -8 * WORD,

    LARGEST_INTERPRETER = 16 << 20,
    CODELET_HEADER_SIZE = 16,
    CODE_ALIGNMENT = 32,
};

bool interpreter_init(struct interpreter *interpreter, struct hotspot *vm)
{
    uint64_t queue = hotspot_read(vm, 0, VM_INTERPRETER, WORD);
    uint64_t start = queue ? hotspot_read(vm, queue, VM_QUEUE_BUFFER, WORD) : 0;
    uint64_t size = queue ? hotspot_read(vm, queue, VM_QUEUE_END, sizeof(uint32_t)) : 0;
    AUTO_BUFFER description = {0};
    interpreter->codelets.count = 0;
    for (uint64_t offset = 0; offset < MIN(size, LARGEST_INTERPRETER);) {
        uint64_t header = start + offset;
        uint64_t length = hotspot_read(vm, header, VM_CODELET_SIZE, sizeof(uint32_t));
        uint64_t text = hotspot_read(vm, header, VM_CODELET_DESCRIPTION, WORD);
        uint64_t code =
            (header + CODELET_HEADER_SIZE + CODE_ALIGNMENT - 1) & -(uint64_t)CODE_ALIGNMENT;
        if (length < code - header || length > size - offset ||
            !hotspot_read_text(vm, text, &description))
            return false;
        vec_push(
            &interpreter->codelets,
            (struct codelet){code, header + length - code,
                             span_starts_with(buffer_span(&description), "method entry point")});
        offset += length;
    }
    return interpreter->codelets.count;
}

void interpreter_deinit(struct interpreter *interpreter)
{
    vec_deinit(&interpreter->codelets);
}

const struct codelet *interpreter_find(const struct interpreter *interpreter, uint64_t address)
{
    size_t count = vec_count_up_to(&interpreter->codelets, start, address);
    const struct codelet *codelet = count ? &interpreter->codelets.items[count - 1] : NULL;
    return codelet && address - codelet->start < codelet->size ? codelet : NULL;
}

static struct saved_register in_register(uint8_t number)
{
    return (struct saved_register){SAVED_IN_REGISTER, number, 0};
}

static struct saved_register at(uint8_t base, int16_t offset)
{
    return (struct saved_register){SAVED_AT_REGISTER, base, offset};
}

static const struct saved_register nowhere = {SAVED_NOWHERE, 0, 0};

struct interpreter_rule interpreter_whole_frame(bool is_leaf)
{
    return (struct interpreter_rule){
        .caller =
            {
                .cfa_how = CFA_LOADED,
                .cfa_base = REGISTER_FP,
                .cfa_offset = CALLER_SP_SLOT,
                .saved = {at(REGISTER_FP, WORD), at(REGISTER_FP, 0), nowhere},
            },
        .words = {at(REGISTER_FP, METHOD_SLOT), is_leaf ? in_register(R13) : nowhere,
                  at(REGISTER_FP, POSITION_SLOT)},
    };
}

static struct interpreter_rule without_frame(uint8_t caller_sp, struct saved_register method)
{
    return (struct interpreter_rule){
        .caller = {.cfa_how = CFA_REGISTER,
                   .cfa_base = caller_sp,
                   .saved = {at(REGISTER_SP, 0), {SAVED_UNCHANGED, 0, 0}, nowhere}},
        .words = {method, nowhere, nowhere},
    };
}

struct reading {
    struct interpreter_rule rule;
    enum { BEFORE_FRAME, IN_FRAME, AFTER_FRAME } stage;
    unsigned pushed_slots;
    uint8_t caller_sp; // the register that it was last loaded into
};

// The entry pops the return address to make room for locals, pushes it again, and fills the frame.
static void follow_entry(struct reading *reading, const struct instruction *instruction)
{
    struct interpreter_rule *rule = &reading->rule, whole = interpreter_whole_frame(true);
    bool has_frame = rule->caller.saved[SAVED_PC].base == REGISTER_FP;
    if (instruction->kind == INSTRUCTION_POP && instruction->operand == RAX) {
        rule->caller.saved[SAVED_PC] = in_register(RAX);
    } else if (instruction->kind == INSTRUCTION_FP_FROM_SP) {
        memcpy(rule->caller.saved, whole.caller.saved, sizeof whole.caller.saved);
    } else if (!has_frame && instruction->kind == INSTRUCTION_JUMP) {
        *rule = without_frame(R13, in_register(METHOD_REGISTER)); // as after a stack overflow
    } else if (has_frame && (instruction->kind == INSTRUCTION_PUSH ||
                             instruction->kind == INSTRUCTION_PUSH_SLOT)) {
        int slot = -WORD * (int)++reading->pushed_slots;
        rule->caller = whole.caller;
        if (slot == METHOD_SLOT)
            rule->words[FRAME_METHOD] = whole.words[FRAME_METHOD];
        if (slot == POSITION_SLOT) {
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
            reading->rule = without_frame(reading->caller_sp, nowhere);
            reading->stage = AFTER_FRAME;
        }
    } else if (instruction->kind == INSTRUCTION_POP) {
        reading->rule.caller.saved[SAVED_PC] = in_register(instruction->operand);
    } else if (instruction->kind == INSTRUCTION_RETURN || instruction->kind == INSTRUCTION_JUMP) {
        reading->rule = interpreter_whole_frame(true);
        reading->stage = IN_FRAME;
    }
}

struct interpreter_rule interpreter_leaf_frame(struct span code, size_t offset,
                                               bool is_method_entry)
{
    struct reading reading = {
        .rule = is_method_entry ? without_frame(R13, in_register(METHOD_REGISTER))
                                : interpreter_whole_frame(true),
        .stage = is_method_entry ? BEFORE_FRAME : IN_FRAME,
        .caller_sp = NO_REGISTER,
    };
    struct instruction instruction;
    for (struct cursor cursor = cursor_over(code); cursor.offset < offset;) {
        struct cursor rest = cursor;
        if (!x86_decode(cursor_rest(&rest), 0, &instruction))
            return interpreter_whole_frame(true);
        struct span bytes = cursor_bytes(&cursor, instruction.size);
        if (reading.stage == BEFORE_FRAME)
            follow_entry(&reading, &instruction);
        else
            follow_exit(&reading, &instruction, bytes);
    }
    return reading.rule;
}
