#include "builder.h"

enum {
    DEFINE_CFA = 0x0c,
    CFA_OFFSET = 0x0e,
    SAVED = 0x80,
    RESTORED = 0xc0,
    FP = 29,
    LR = 30,
    SP = 31
};

const uint32_t elf_machine = 183;
const uint8_t return_column = LR, entry_rules[5] = {DEFINE_CFA, SP, 0};

static void emit(struct builder *builder, uint32_t word)
{
    put32(&builder->code, word);
}

static void emit_changing_sp(struct builder *builder, bool grows, bool is_hidden)
{
    if (is_hidden) {
        emit(builder, 0xd2800409);                      // mov x9, #32
        emit(builder, grows ? 0xcb2963ff : 0x8b2963ff); // sub or add sp, sp, x9
    } else {
        emit(builder, grows ? 0xd10083ff : 0x910083ff); // sub or add sp, sp, #32
    }
}

void emit_prologue(struct builder *builder)
{
    emit(builder, 0xd503233f); // paciasp
    PUT(cfi_from_here(builder), 0x2d);
    if (is(settings.frames, "plain")) {
        emit(builder, 0xf81f0ffe); // str x30, [sp, #-16]!
        PUT(cfi_from_here(builder), CFA_OFFSET, 16, SAVED | LR, 2);
    } else {
        emit(builder, 0xa9bf7bfd); // stp x29, x30, [sp, #-16]!
        PUT(cfi_from_here(builder), CFA_OFFSET, 16, SAVED | FP, 2, SAVED | LR, 1);
    }
    if (is(settings.frames, "pointer")) {
        emit(builder, 0x910003fd); // mov x29, sp
        return;
    }
    emit_changing_sp(builder, true, is(settings.frames, "opaque"));
    PUT(cfi_from_here(builder), CFA_OFFSET, 48);
    if (!is(settings.frames, "plain"))
        emit(builder, 0xd280003d); // mov x29, #1
    emit(builder, 0xd280003e);     // mov x30, #1
}

void emit_epilogue(struct builder *builder)
{
    if (!is(settings.frames, "pointer")) {
        emit_changing_sp(builder, false, !is(settings.frames, "plain"));
        PUT(cfi_from_here(builder), CFA_OFFSET, 16);
    }
    // ldr x30, [sp], #16, or ldp x29, x30, [sp], #16
    emit(builder, is(settings.frames, "plain") ? 0xf84107fe : 0xa8c17bfd);
    PUT(cfi_from_here(builder), CFA_OFFSET, 0, RESTORED | FP, RESTORED | LR);
    emit(builder, 0xd50323bf); // autiasp
    emit(builder, 0xd65f03c0); // ret
}

void emit_loop(struct builder *builder, bool uses_other_register)
{
    for (int i = 0; i < 4; i++)
        emit(builder, uses_other_register ? 0x9b037c63 : 0x9b027c42); // mul x2, x2, x2
    emit(builder, 0xf1000400);                                        // subs x0, x0, #1
    emit(builder, 0x54ffff61);                                        // b.ne to the first mul
}

void emit_call(struct builder *builder, int64_t distance)
{
    emit(builder, 0x94000000 | ((uint32_t)(distance / 4) & 0x03ffffff));
}

void emit_four_byte_nop(struct builder *builder)
{
    emit(builder, 0xd503201f);
}

void emit_keeping_and_tripling_count(struct builder *builder)
{
    emit(builder, 0xaa0003e1); // mov x1, x0
    emit(builder, 0x8b000400); // add x0, x0, x0, lsl #1
}

void emit_restoring_count(struct builder *builder)
{
    emit(builder, 0x14000002); // b over the next word
    emit(builder, 0x06060706);
    emit(builder, 0xaa0103e0); // mov x0, x1
}
