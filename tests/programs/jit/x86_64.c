#include "builder.h"

const uint32_t elf_machine = 62;
const uint8_t return_column = 16,
              entry_rules[5] = {0x0c, 7, 8, 0x90, 1}; // CFA = rsp+8, pc at CFA-8

void emit_prologue(struct builder *builder)
{
    if (is(settings.frames, "pointer")) {
        PUT(&builder->code, 0x55);                      // push rbp
        PUT(cfi_from_here(builder), 0x0e, 16, 0x86, 2); // CFA = rsp+16, rbp at CFA-16
        PUT(&builder->code, 0x48, 0x89, 0xe5);          // mov rbp, rsp
        PUT(cfi_from_here(builder), 0x0d, 6);           // CFA = rbp+16
        return;
    }
    if (is(settings.frames, "opaque"))
        PUT(&builder->code, 0xb9, 40, 0, 0, 0, 0x48, 0x29, 0xcc); // mov ecx, 40; sub rsp, rcx
    else
        PUT(&builder->code, 0x48, 0x83, 0xec, 40); // sub rsp, 40
    PUT(cfi_from_here(builder), 0x0e, 48);
    if (!is(settings.frames, "plain")) {
        PUT(&builder->code, 0x48, 0x89, 0x6c, 0x24, 16); // mov [rsp+16], rbp
        PUT(cfi_from_here(builder), 0x86, 4);
        PUT(&builder->code, 0xbd, 1, 0, 0, 0); // mov ebp, 1
    }
}

void emit_epilogue(struct builder *builder)
{
    if (is(settings.frames, "pointer")) {
        PUT(&builder->code, 0x5d); // pop rbp
    } else if (!is(settings.frames, "plain")) {
        PUT(&builder->code, 0x48, 0x8b, 0x6c, 0x24, 16);          // mov rbp, [rsp+16]
        PUT(&builder->code, 0xb9, 40, 0, 0, 0, 0x48, 0x01, 0xcc); // mov ecx, 40; add rsp, rcx
    } else {
        PUT(&builder->code, 0x48, 0x83, 0xc4, 40); // add rsp, 40
    }
    PUT(cfi_from_here(builder), 0x0c, 7, 8, 0xc6); // CFA = rsp+8, rbp restored
    PUT(&builder->code, 0xc3);                     // ret
}

void emit_loop(struct builder *builder, bool uses_other_register)
{
    for (int i = 0; i < 4; i++)
        PUT(&builder->code, 0x48, 0x0f, 0xaf, uses_other_register ? 0xd2 : 0xc0); // imul rax, rax
    PUT(&builder->code, 0x48, 0xff, 0xcf, 0x75, (uint8_t)-21);                    // dec rdi; jnz
}

void emit_call(struct builder *builder, int64_t distance)
{
    PUT(&builder->code, 0xe8);
    put32(&builder->code, (uint32_t)(distance - 5));
}

void emit_four_byte_nop(struct builder *builder)
{
    PUT(&builder->code, 0x0f, 0x1f, 0x40, 0x00);
}

void emit_keeping_and_tripling_count(struct builder *builder)
{
    PUT(&builder->code, 0x48, 0x89, 0xfe, 0x48, 0x8d, 0x3c, 0x7f); // mov rsi, rdi; lea rdi, [rdi*3]
}

void emit_restoring_count(struct builder *builder)
{
    PUT(&builder->code, 0xeb, 3, 0x06, 0x07, 0x06); // jmp over three bytes
    PUT(&builder->code, 0x48, 0x89, 0xf7);          // mov rdi, rsi
}
