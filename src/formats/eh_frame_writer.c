#include "formats/eh_frame_writer.h"

#include "arch/host.h"
#include "base/cursor.h"
#include "formats/dwarf_codes.h"

enum { RELATIVE_POINTER = DW_EH_PE_pcrel | DW_EH_PE_sdata4, ENTRY_ALIGNMENT = 4 };

static size_t position(const struct eh_frame_writer *writer)
{
    return writer->output->count - writer->origin;
}

static size_t begin_entry(struct eh_frame_writer *writer)
{
    size_t offset = position(writer);
    buffer_u32(writer->output, 0);
    return offset;
}

static void end_entry(struct eh_frame_writer *writer, size_t offset, struct span program)
{
    static const char nops[ENTRY_ALIGNMENT] = {DW_CFA_nop};
    buffer_append(writer->output, program.data, program.size);
    buffer_append(writer->output, nops, -position(writer) % ENTRY_ALIGNMENT);
    buffer_patch_u32(writer->output, writer->origin + offset,
                     (uint32_t)(position(writer) - offset - sizeof(uint32_t)));
}

static bool means_the_same(const struct eh_frame_cie *a, const struct eh_frame_cie *b)
{
    return a->code_alignment == b->code_alignment && a->data_alignment == b->data_alignment &&
           a->return_column == b->return_column && a->is_signal == b->is_signal &&
           span_same(a->program, b->program);
}

// Personality routines are left out: they serve exceptions, and their pointers would be wrong.
static void add_cie(struct eh_frame_writer *writer, const struct eh_frame_cie *cie)
{
    struct buffer *output = writer->output;
    writer->cie = *cie;
    writer->cie_offset = begin_entry(writer);
    buffer_u32(output, 0); // marks a CIE
    buffer_u8(output, 1);  // the version
    buffer_string(output, cie->is_signal ? "zRS" : "zR");
    buffer_uleb(output, cie->code_alignment);
    buffer_sleb(output, cie->data_alignment);
    buffer_u8(output, (uint8_t)cie->return_column);
    buffer_uleb(output, 1); // the size of what the letters above ask for
    buffer_u8(output, RELATIVE_POINTER);
    end_entry(writer, writer->cie_offset, cie->program);
}

void eh_frame_writer_init(struct eh_frame_writer *writer, struct buffer *output, uint64_t address)
{
    *writer = (struct eh_frame_writer){output, output->count, address, .fde_count = 0};
}

void eh_frame_writer_add(struct eh_frame_writer *writer, const struct eh_frame_cie *cie,
                         uint64_t start, uint64_t size, struct span program)
{
    if (!writer->fde_count++ || !means_the_same(cie, &writer->cie))
        add_cie(writer, cie);
    size_t offset = begin_entry(writer);
    buffer_u32(writer->output, (uint32_t)(position(writer) - writer->cie_offset));
    buffer_u32(writer->output, (uint32_t)(start - (writer->address + position(writer))));
    buffer_u32(writer->output, (uint32_t)size);
    buffer_uleb(writer->output, 0); // no augmentation data
    end_entry(writer, offset, program);
}

void eh_frame_writer_copy(struct eh_frame_writer *writer, struct eh_frame_reader *reader,
                          const struct eh_frame_fde *fde, uint64_t bias, uint64_t code_end)
{
    struct span program = eh_frame_program(reader, fde);
    uint64_t start = fde->start + bias;
    eh_frame_writer_add(writer, &reader->cie, start, MIN(fde->size, code_end - start), program);
}

size_t eh_frame_writer_finish(struct eh_frame_writer *writer)
{
    struct buffer *output = writer->output;
    buffer_u32(output, 0);
    size_t header = position(writer);
    const uint8_t encodings[] = {1, RELATIVE_POINTER, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    buffer_append(output, encodings, sizeof encodings);
    buffer_u32(output, (uint32_t)-position(writer));
    buffer_u32(output, writer->fde_count);

    // The table: each FDE's code and the FDE itself, from the header's start.
    for (size_t offset = 0; offset < header;) {
        struct cursor entry = cursor_over(buffer_span(output));
        cursor_seek(&entry, writer->origin + offset);
        uint32_t length = cursor_u32(&entry), cie_distance = cursor_u32(&entry);
        size_t pointer = entry.offset - writer->origin;
        uint32_t code = cursor_u32(&entry);
        if (length && cie_distance) {
            buffer_u32(output, (uint32_t)(pointer + code - header));
            buffer_u32(output, (uint32_t)(offset - header));
        }
        offset += sizeof length + length;
    }
    return position(writer) - header;
}

// The last two bytes are for a return address on the stack.
static const uint8_t at_entry[] = {DW_CFA_def_cfa, REGISTER_SP, PUSHED_BY_CALL,
                                   DW_CFA_offset | REGISTER_RETURN, 1};

const struct eh_frame_cie cfi_function_entry = {
    .code_alignment = 1,
    .data_alignment = -WORD_SIZE,
    .return_column = REGISTER_RETURN,
    .program = {(const char *)at_entry, sizeof at_entry - 2 * (size_t)HAS_LINK_REGISTER},
};

void cfi_program_advance(struct cfi_program *program, size_t offset)
{
    uint32_t distance = (uint32_t)(offset - MIN(offset, program->offset));
    program->offset += distance;
    if (distance > UINT8_MAX) {
        buffer_u8(program->bytes, DW_CFA_advance_loc4);
        buffer_u32(program->bytes, distance);
    } else if (distance >= DW_CFA_advance_loc) {
        buffer_u8(program->bytes, DW_CFA_advance_loc1);
        buffer_u8(program->bytes, (uint8_t)distance);
    } else if (distance) {
        buffer_u8(program->bytes, (uint8_t)(DW_CFA_advance_loc | distance));
    }
}

void cfi_program_define_cfa(struct cfi_program *program, unsigned base, uint64_t distance)
{
    buffer_u8(program->bytes, DW_CFA_def_cfa);
    buffer_u8(program->bytes, (uint8_t)base);
    buffer_uleb(program->bytes, distance);
}

void cfi_program_set(struct cfi_program *program, size_t offset, unsigned base, uint64_t distance,
                     bool fp_is_saved)
{
    cfi_program_advance(program, offset);
    cfi_program_define_cfa(program, base, distance);
    buffer_u8(program->bytes, (fp_is_saved ? DW_CFA_offset : DW_CFA_restore) | REGISTER_FP);
    if (fp_is_saved)
        buffer_uleb(program->bytes, 2);
}

static void set_saved(struct cfi_program *program, uint8_t number, struct saved_register saved)
{
    if (saved.how == SAVED_AT_CFA) {
        buffer_append(program->bytes, (uint8_t[]){DW_CFA_offset_extended_sf, number}, 2);
        buffer_sleb(program->bytes, saved.offset / -WORD_SIZE);
    } else if (saved.how == SAVED_IN_REGISTER) {
        buffer_append(program->bytes, (uint8_t[]){DW_CFA_register, number, saved.base}, 3);
    } else {
        buffer_u8(program->bytes,
                  saved.how == SAVED_UNCHANGED ? DW_CFA_same_value : DW_CFA_undefined);
        buffer_u8(program->bytes, number);
    }
}

void cfi_program_add_row(void *program, uint64_t offset, const struct frame_rule *rule)
{
    cfi_program_advance(program, offset);
    cfi_program_define_cfa(program, rule->cfa_base, (uint64_t)rule->cfa_offset);
    set_saved(program, REGISTER_RETURN, rule->saved[SAVED_PC]);
    set_saved(program, REGISTER_FP, rule->saved[SAVED_FP]);
}

void eh_frame_write_function(struct buffer *section, uint64_t address, uint64_t size,
                             struct span program)
{
    section->count = 0;
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, section, address);
    eh_frame_writer_add(&writer, &cfi_function_entry, address, size, program);
}
