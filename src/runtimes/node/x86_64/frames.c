#include "runtimes/node/frames.h"

#include "arch/x86_64/abi.h"
#include "arch/x86_64/instructions.h"
#include "base/cursor.h"
#include "base/sort.h"
#include "formats/dwarf_codes.h"
#include "formats/eh_frame_writer.h"

enum {
    LONGEST_PROLOGUE = 32, // in instructions, as is the next
    LONGEST_EPILOGUE = 12,
    FRAME_SET_UP_SIZE = 4, // push rbp; mov rbp, rsp
};

const struct v8_conventions v8_conventions = {9, 64, 4 * WORD_SIZE, 4 * WORD_SIZE};

enum frame_state { HAS_NO_FRAME, HAS_PUSHED_FP, HAS_FRAME, HAS_POPPED_PC };

struct change {
    uint64_t offset;
    enum frame_state state;
    uint8_t pc_register;
};

struct describer {
    struct span code;
    VEC(struct change) changes;
};

static void note(struct describer *describer, size_t offset, enum frame_state state)
{
    vec_push(&describer->changes, (struct change){offset, state, 0});
}

// Targets are offsets in the code.
static bool take_instruction(const struct describer *describer, size_t *offset,
                             struct instruction *instruction)
{
    struct cursor rest = cursor_over(describer->code);
    cursor_seek(&rest, *offset);
    if (!x86_decode(cursor_rest(&rest), *offset, instruction))
        return false;
    *offset += instruction->size;
    return true;
}

// Baseline code calls a builtin that makes its frame. So does the code that takes over a running
// loop seem to, where it aborts if it is entered at its start. A regular expression begins with a
// jump over its body.
static void describe_prologue(struct describer *describer)
{
    struct instruction instruction;
    size_t offset = 0;
    for (int i = 0; i < LONGEST_PROLOGUE && take_instruction(describer, &offset, &instruction);
         i++) {
        if (!i && instruction.kind == INSTRUCTION_JUMP && instruction.target > offset &&
            instruction.target < describer->code.size) {
            note(describer, offset, HAS_FRAME);
            note(describer, offset = instruction.target, HAS_NO_FRAME);
        } else if (instruction.kind == INSTRUCTION_PUSH_FP) {
            note(describer, offset, HAS_PUSHED_FP);
            note(describer, offset - 1 + FRAME_SET_UP_SIZE, HAS_FRAME);
            return;
        } else if (instruction.kind == INSTRUCTION_CALL) {
            note(describer, offset - 1, HAS_FRAME); // so that it holds for the return address
            return;
        }
    }
    note(describer, 0, HAS_FRAME);
}

// It may have two returns: the second drops arguments beyond those that were declared.
static void describe_epilogue(struct describer *describer, size_t offset)
{
    struct instruction instruction;
    uint64_t furthest_branch = 0;
    note(describer, offset, HAS_NO_FRAME);
    for (int i = 0; i < LONGEST_EPILOGUE && take_instruction(describer, &offset, &instruction);
         i++) {
        if (instruction.kind == INSTRUCTION_BRANCH &&
            instruction.target < offset + (size_t)LONGEST_INSTRUCTION)
            furthest_branch = instruction.target;
        else if (instruction.kind == INSTRUCTION_POP)
            vec_push(&describer->changes,
                     (struct change){offset, HAS_POPPED_PC, instruction.operand});
        else if (instruction.kind == INSTRUCTION_PUSH)
            note(describer, offset, HAS_NO_FRAME);
        else if (instruction_ends_block(&instruction) && furthest_branch < offset)
            break;
    }
    note(describer, offset, HAS_FRAME);
}

// Searching is far quicker than decoding all of the code.
static void describe_epilogues(struct describer *describer, const char *leave)
{
    struct span code = describer->code;
    size_t size = strlen(leave);
    for (size_t offset = 0; offset < code.size;) {
        const char *found = memmem(code.data + offset, code.size - offset, leave, size);
        if (!found)
            return;
        offset = (size_t)(found - code.data) + size;
        describe_epilogue(describer, offset);
    }
}

static void write_change(struct cfi_program *program, const struct change *change)
{
    bool has_saved_fp = change->state == HAS_PUSHED_FP || change->state == HAS_FRAME;
    cfi_program_set(program, change->offset, change->state == HAS_FRAME ? REGISTER_FP : REGISTER_SP,
                    has_saved_fp                    ? 2 * WORD_SIZE
                    : change->state == HAS_NO_FRAME ? WORD_SIZE
                                                    : 0,
                    has_saved_fp);
    if (change->state == HAS_POPPED_PC)
        buffer_append(program->bytes,
                      (uint8_t[]){DW_CFA_register, REGISTER_PC, change->pc_register & INT8_MAX}, 3);
    else
        buffer_u8(program->bytes, DW_CFA_restore | REGISTER_PC);
}

void frames_describe(struct span code, uint64_t address, struct buffer *section)
{
    struct describer describer = {.code = code};
    describe_prologue(&describer);
    // mov rsp, rbp; pop rbp
    describe_epilogues(&describer, "\x48\x8b\xe5\x5d");
    describe_epilogues(&describer, "\x48\x89\xec\x5d");
    vec_sort_by(&describer.changes, offset);

    AUTO_BUFFER instructions = {0};
    struct cfi_program program = {.bytes = &instructions};
    vec_each (change, &describer.changes)
        write_change(&program, change);
    vec_deinit(&describer.changes);
    eh_frame_write_function(section, address, code.size, buffer_span(&instructions));
}

bool frames_find_far_branch(struct span code, size_t *offset, uint64_t *target)
{
    struct cursor rest = cursor_over(code);
    for (cursor_seek(&rest, *offset); cursor_left(&rest);) {
        if (cursor_u8(&rest) != 0x0f || cursor_peek(&rest) >> 4 != 8)
            continue;
        struct cursor operand = rest;
        cursor_skip(&operand, 1);
        int32_t distance = (int32_t)cursor_u32(&operand);
        *target = operand.offset + (uint64_t)distance;
        if (!operand.failed && *target < code.size) {
            *offset = operand.offset;
            return true;
        }
    }
    return false;
}
