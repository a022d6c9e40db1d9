// A builder collects one function's code, lines and call frame instructions. The file that is named
// after the processor emits them.
#pragma once

#include "jit.h"

struct builder {
    struct bytes code, cfi;
    size_t cfi_offset;
    struct function function;
};

struct bytes *cfi_from_here(struct builder *builder);

extern const uint32_t elf_machine;
// The return address's column in a CIE, and the rules at a function's entry.
extern const uint8_t return_column, entry_rules[5];

// The setting `frames` chooses among these:
//   pointer    it keeps a frame pointer
//   plain      it keeps none, and its epilogue shows its size
//   traceable  only its prologue does
//   opaque     its size is only ever in a register, so that nothing but unwind data tells it
void emit_prologue(struct builder *builder);
void emit_epilogue(struct builder *builder);
// It counts the first argument down.
void emit_loop(struct builder *builder, bool uses_other_register);
// `distance` is from the start of the call.
void emit_call(struct builder *builder, int64_t distance);
void emit_four_byte_nop(struct builder *builder);
void emit_keeping_and_tripling_count(struct builder *builder);
// It first jumps over bytes that are no instruction.
void emit_restoring_count(struct builder *builder);
