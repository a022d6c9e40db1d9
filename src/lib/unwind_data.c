#include "lib/unwind_data.h"

#include "arch/host.h"
#include "formats/dwarf_codes.h"
#include "formats/eh_frame_writer.h"

enum { MOST_REMEMBERED = 8, LARGEST_FRAME = 1 << 30 };

// Depths are distances below the CFA.
struct frame {
    int64_t sp_depth;
    int64_t fp_depth; // 0 unless the frame pointer is set
    int32_t saved_depths[REGISTER_PC];
};

struct assembler {
    struct cfi_program program;
    struct frame frame;
    struct frame *remembered;
    size_t remembered_count;
};

static bool grow(struct assembler *assembler, int64_t bytes)
{
    struct frame *frame = &assembler->frame;
    frame->sp_depth += bytes;
    if (!frame->fp_depth) {
        buffer_u8(assembler->program.bytes, DW_CFA_def_cfa_offset);
        buffer_uleb(assembler->program.bytes, (uint64_t)frame->sp_depth);
    }
    return frame->sp_depth >= PUSHED_BY_CALL && frame->sp_depth <= LARGEST_FRAME;
}

// Only the first copy of a register is the caller's value.
static bool save(struct assembler *assembler, unsigned number, int64_t depth)
{
    if (assembler->frame.saved_depths[number])
        return true;
    assembler->frame.saved_depths[number] = (int32_t)depth;
    buffer_u8(assembler->program.bytes, (uint8_t)(DW_CFA_offset | number));
    buffer_uleb(assembler->program.bytes, (uint64_t)depth / WORD_SIZE);
    return depth > PUSHED_BY_CALL && depth % WORD_SIZE == 0;
}

// The register is loaded from the slot at this depth.
static void load(struct assembler *assembler, unsigned number, int64_t depth)
{
    struct frame *frame = &assembler->frame;
    if (frame->saved_depths[number] == depth) {
        frame->saved_depths[number] = 0;
        buffer_u8(assembler->program.bytes, (uint8_t)(DW_CFA_restore | number));
    }
    if (number == REGISTER_FP && frame->fp_depth >= depth) {
        frame->fp_depth = 0;
        cfi_program_define_cfa(&assembler->program, REGISTER_SP, (uint64_t)frame->sp_depth);
    }
}

static bool set_frame(struct assembler *assembler, int32_t above_sp)
{
    struct frame *frame = &assembler->frame;
    frame->fp_depth = frame->sp_depth - above_sp;
    cfi_program_define_cfa(&assembler->program, REGISTER_FP, (uint64_t)frame->fp_depth);
    return above_sp >= 0 && frame->fp_depth > 0;
}

static bool take_step(struct assembler *assembler, const struct jitscope_step *step)
{
    struct frame *frame = &assembler->frame;
    unsigned number = (unsigned)step->value;
    bool is_register = number < REGISTER_PC && number != REGISTER_SP;
    switch (step->kind) {
    case JITSCOPE_PUSH:
        return is_register && grow(assembler, WORD_SIZE) &&
               save(assembler, number, frame->sp_depth);
    case JITSCOPE_POP:
        if (is_register)
            load(assembler, number, frame->sp_depth);
        return is_register && grow(assembler, -WORD_SIZE);
    case JITSCOPE_RELOAD:
        if (!is_register || !frame->saved_depths[number])
            return false;
        load(assembler, number, frame->saved_depths[number]);
        return true;
    case JITSCOPE_GROW_STACK:
        return grow(assembler, step->value);
    case JITSCOPE_STORE_CALLER_RBP:
        return step->value >= 0 && save(assembler, REGISTER_FP, frame->sp_depth - step->value);
    case JITSCOPE_STORE_RETURN_ADDRESS:
        return HAS_LINK_REGISTER && step->value >= 0 &&
               save(assembler, REGISTER_RETURN, frame->sp_depth - step->value);
    case JITSCOPE_SET_FRAME:
        return set_frame(assembler, 0);
    case JITSCOPE_SET_FRAME_AT:
        return set_frame(assembler, step->value);
    case JITSCOPE_RESTORE_STACK:
        frame->sp_depth = frame->fp_depth;
        return frame->fp_depth;
    case JITSCOPE_REMEMBER_FRAME:
        if (assembler->remembered_count == MOST_REMEMBERED)
            return false;
        assembler->remembered[assembler->remembered_count++] = *frame;
        buffer_u8(assembler->program.bytes, DW_CFA_remember_state);
        return true;
    case JITSCOPE_RECALL_FRAME:
        if (!assembler->remembered_count)
            return false;
        *frame = assembler->remembered[--assembler->remembered_count];
        buffer_u8(assembler->program.bytes, DW_CFA_restore_state);
        return true;
    default:
        return false;
    }
}

static bool add_from_steps(struct eh_frame_writer *writer, const struct jitscope_function *function,
                           struct buffer *program)
{
    struct frame remembered[MOST_REMEMBERED];
    struct assembler assembler = {
        {program, 0}, .frame.sp_depth = PUSHED_BY_CALL, .remembered = remembered};
    program->count = 0;
    for (size_t i = 0; i < function->step_count; i++) {
        const struct jitscope_step *step = &function->steps[i];
        if (step->offset < assembler.program.offset || step->offset > function->code_size)
            return false;
        cfi_program_advance(&assembler.program, step->offset);
        if (!take_step(&assembler, step))
            return false;
    }
    eh_frame_writer_add(writer, &cfi_function_entry, function->address, function->code_size,
                        buffer_span(program));
    return true;
}

static bool add_from_section(struct eh_frame_writer *writer,
                             const struct jitscope_function *function, eh_frame_fdes *fdes)
{
    uint64_t address =
        function->eh_frame_address ? function->eh_frame_address : (uintptr_t)function->eh_frame;
    struct eh_frame_reader reader = {
        .section = {{function->eh_frame, function->eh_frame_size}, address}};
    fdes->count = 0;
    eh_frame_list(&reader, function->address, function->code_size, fdes);
    vec_each (fde, fdes)
        eh_frame_writer_copy(writer, &reader, fde, 0, function->address + function->code_size);
    return writer->fde_count;
}

size_t unwind_data_append(struct buffer *output, const struct jitscope_function *function,
                          struct unwind_scratch *scratch)
{
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, output,
                         function->address + unwind_data_offset(function->code_size));
    bool is_added = function->steps
                        ? add_from_steps(&writer, function, &scratch->program)
                        : function->eh_frame && add_from_section(&writer, function, &scratch->fdes);
    return is_added ? eh_frame_writer_finish(&writer) : 0;
}
