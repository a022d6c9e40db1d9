// Prologues and epilogues have a few fixed shapes that hold the frame's size, so they are found by
// their bytes. The agent can afford that for every method, where it could not afford to decode
// them.
#include "runtimes/hotspot/compiled_frames.h"

#include "arch/registers.h"
#include "formats/eh_frame_writer.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})
#define PUSH_RBP BYTES("\x55")
#define POP_RBP BYTES("\x5d")
#define MOV_RBP_RSP BYTES("\x48\x8b\xec")
#define STACK_BANG BYTES("\x89\x84\x24") // mov [rsp + disp32], eax

enum { SUB_RSP = 0xec, ADD_RSP = 0xc4, FIRST_PROLOGUE_REACH = 256 };

struct describer {
    struct span code;
    uint32_t frame_size;
    bool keeps_frame_pointer;
    struct cfi_program program;
};

static bool accept(struct cursor *code, struct span bytes)
{
    struct cursor ahead = *code;
    if (!span_same(cursor_bytes(&ahead, bytes.size), bytes))
        return false;
    *code = ahead;
    return true;
}

static bool accept_sp_change(struct cursor *code, uint8_t operation, uint32_t amount)
{
    char narrow[] = {0x48, (char)0x83, (char)operation, (char)amount};
    char wide[7] = {0x48, (char)0x81, (char)operation};
    memcpy(wide + 3, &amount, sizeof amount);
    return (amount <= INT8_MAX && accept(code, (struct span){narrow, sizeof narrow})) ||
           accept(code, (struct span){wide, sizeof wide});
}

static bool accept_with_operand(struct cursor *code, struct span opcode, size_t operand_size)
{
    if (!accept(code, opcode))
        return false;
    cursor_skip(code, operand_size);
    return true;
}

static void note_entry(struct describer *describer, size_t offset)
{
    cfi_program_set(&describer->program, offset, REGISTER_SP, WORD_SIZE, false);
}

static void note_body(struct describer *describer, size_t offset)
{
    if (describer->keeps_frame_pointer)
        cfi_program_set(&describer->program, offset, REGISTER_FP, 2 * WORD_SIZE, true);
    else
        cfi_program_set(&describer->program, offset, REGISTER_SP, describer->frame_size, true);
}

// push rbp; [mov rbp, rsp;] sub rsp, N. The stack is probed before it.
static bool take_pushing_prologue(struct describer *describer, struct cursor *code, bool is_first)
{
    struct cursor ahead = *code;
    while (accept_with_operand(&ahead, STACK_BANG, sizeof(uint32_t)))
        continue;
    bool is_certain = is_first || ahead.offset > code->offset;
    if (!accept(&ahead, PUSH_RBP))
        return false;
    size_t pushed = ahead.offset;
    bool sets_frame_pointer = accept(&ahead, MOV_RBP_RSP);
    uint32_t rest = describer->frame_size - 2 * WORD_SIZE;
    if (!accept_sp_change(&ahead, SUB_RSP, rest) && (rest || !is_certain))
        return false;
    describer->keeps_frame_pointer = sets_frame_pointer;
    note_entry(describer, code->offset);
    cfi_program_set(&describer->program, pushed, REGISTER_SP, 2 * WORD_SIZE, true);
    note_body(describer, ahead.offset);
    *code = ahead;
    return true;
}

// sub rsp, N; mov [rsp + N - 8], rbp; [mov rbp, rsp; add rbp, N - 8]
static bool take_storing_prologue(struct describer *describer, struct cursor *code)
{
    struct cursor ahead = *code;
    if (!accept_sp_change(&ahead, SUB_RSP, describer->frame_size - WORD_SIZE))
        return false;
    size_t grown = ahead.offset;
    if (!accept(&ahead, BYTES("\x48\x89\x2c\x24")) &&
        !accept_with_operand(&ahead, BYTES("\x48\x89\x6c\x24"), 1) &&
        !accept_with_operand(&ahead, BYTES("\x48\x89\xac\x24"), sizeof(uint32_t)))
        return false;
    note_entry(describer, code->offset);
    cfi_program_set(&describer->program, grown, REGISTER_SP, describer->frame_size, false);
    describer->keeps_frame_pointer = false;
    note_body(describer, ahead.offset);
    if (accept(&ahead, MOV_RBP_RSP)) {
        describer->keeps_frame_pointer = true;
        if (!accept_with_operand(&ahead, BYTES("\x48\x83\xc5"), 1))
            accept_with_operand(&ahead, BYTES("\x48\x81\xc5"), sizeof(uint32_t));
        note_body(describer, ahead.offset);
    }
    *code = ahead;
    return true;
}

// After the frame is gone: a check for a safepoint or an exception, and then a return or a jump.
static bool accept_exit(struct cursor *code)
{
    if (accept_with_operand(code, BYTES("\x49\x3b\x67"), 1) || // cmp rsp, [r15 + d]
        accept_with_operand(code, BYTES("\x49\x3b\xa7"), 4) ||
        accept_with_operand(code, BYTES("\x49\x83\x7f"), 1 + 1) || // cmp [r15 + d], 0
        accept_with_operand(code, BYTES("\x49\x81\x7f"), 1 + 4)) {
        if (!accept_with_operand(code, BYTES("\x0f\x87"), 4))
            accept_with_operand(code, BYTES("\x0f\x85"), 4);
    }
    return accept(code, BYTES("\xc3")) || accept_with_operand(code, BYTES("\xe9"), 4);
}

// [add rsp, N;] pop rbp, or a native wrapper's `leave`.
static bool take_epilogue(struct describer *describer, struct cursor *code)
{
    struct cursor ahead = *code;
    uint32_t rest = describer->frame_size - 2 * WORD_SIZE;
    bool shrinks = accept_sp_change(&ahead, ADD_RSP, rest);
    size_t shrunk = ahead.offset;
    if (!((shrinks || !rest) && accept(&ahead, POP_RBP)) &&
        !(describer->keeps_frame_pointer && accept(&ahead, BYTES("\xc9\x49"))))
        return false;
    size_t popped = ahead.offset = shrunk + 1;
    if (!accept_exit(&ahead)) {
        if (!shrinks)
            return false; // one byte alone may be part of anything
        cursor_seek(&ahead, popped + 1);
    }
    if (shrinks)
        cfi_program_set(&describer->program, shrunk, REGISTER_SP, 2 * WORD_SIZE, true);
    note_entry(describer, popped);
    note_body(describer, ahead.offset);
    *code = ahead;
    return true;
}

static void describe_frames(struct describer *describer)
{
    struct cursor code = cursor_over(describer->code);
    bool has_prologue = false;
    while (cursor_left(&code) && !has_prologue && code.offset < FIRST_PROLOGUE_REACH) {
        has_prologue = take_pushing_prologue(describer, &code, true) ||
                       take_storing_prologue(describer, &code);
        cursor_skip(&code, !has_prologue);
    }
    // JDK 17 writes a jump over the start of a method that must not be entered again.
    if (!has_prologue) {
        code = cursor_over(describer->code);
        note_body(describer, 0);
    }
    // Two bytes rule out nearly every place. C1 adds a second prologue for on-stack replacement.
    while (cursor_left(&code) > 2) {
        struct cursor ahead = code;
        uint16_t pair = cursor_u16(&ahead);
        bool is_taken = false;
        if (pair == 0x8489)
            is_taken = take_pushing_prologue(describer, &code, false);
        else if (((pair & 0xfdff) == 0x8148 && cursor_peek(&ahead) == ADD_RSP) || pair == 0x49c9 ||
                 (pair & 0xff) == 0x5d)
            is_taken = take_epilogue(describer, &code);
        cursor_skip(&code, !is_taken);
    }
}

void compiled_frames_describe(struct span code, uint64_t address, uint32_t frame_size,
                              struct buffer *section)
{
    AUTO_BUFFER instructions = {0};
    ON_OUT_OF_MEMORY {
        buffer_deinit(&instructions); // the JVM carries on
        memory_fail();
    }
    struct describer describer = {code, frame_size, .program.bytes = &instructions};
    if (frame_size >= 2 * WORD_SIZE)
        describe_frames(&describer);
    eh_frame_write_function(section, address, code.size, buffer_span(&instructions));
}

bool compiled_frames_is_deopt_handler(struct span bytes)
{
    // Each pushes its own address.
    struct cursor code = cursor_over(bytes);
    if (accept(&code, BYTES("\xe8\0\0\0\0\x48\x83\x2c\x24\x05")))
        return true;
    return (accept_with_operand(&code, BYTES("\x49\xba"), sizeof(uint64_t)) ||
            accept(&code, BYTES("\x4c\x8d\x15\xf9\xff\xff\xff"))) &&
           accept(&code, BYTES("\x41\x52"));
}

bool compiled_frames_is_return_barrier(struct span bytes)
{
    struct cursor code = cursor_over(bytes);
    return accept(&code, BYTES("\x49\x8b\xa7")); // mov rsp, [r15 + disp32]
}

// The stub's own return address comes first, and then rbp.
uint64_t compiled_frames_find_trap(struct span stack)
{
    struct cursor words = cursor_over(stack);
    cursor_skip(&words, 2 * sizeof(uint64_t));
    return cursor_u64(&words);
}
