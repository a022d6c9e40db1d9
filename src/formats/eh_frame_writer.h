// This writer makes a small .eh_frame for one function, followed by the header with which perf
// searches it. Every pointer in the result is relative.
#pragma once

#include "base/buffer.h"
#include "formats/eh_frame.h"

struct eh_frame_writer {
    struct buffer *output;
    size_t origin;    // where the section starts in `output`
    uint64_t address; // and where it is taken to lie

    struct eh_frame_cie cie; // the last one written
    size_t cie_offset;
    uint32_t fde_count;
};

// The section is appended to `output`, and must lie within 2 GB of its code.
void eh_frame_writer_init(struct eh_frame_writer *writer, struct buffer *output, uint64_t address);
// Of `cie`, only what the program's meaning depends on is kept. Add FDEs in order of address.
void eh_frame_writer_add(struct eh_frame_writer *writer, const struct eh_frame_cie *cie,
                         uint64_t start, uint64_t size, struct span program);
// Copies an FDE from another section, for code that has moved by `bias`, up to `code_end`.
void eh_frame_writer_copy(struct eh_frame_writer *writer, struct eh_frame_reader *reader,
                          const struct eh_frame_fde *fde, uint64_t bias, uint64_t code_end);
// Ends the section and appends .eh_frame_hdr, whose size it returns.
size_t eh_frame_writer_finish(struct eh_frame_writer *writer);

// The instructions of one FDE. Set `bytes` and zero the rest.
struct cfi_program {
    struct buffer *bytes;
    size_t offset; // in the code, from which the next instructions hold
};

// The CIE for such a program: the frame is as a call leaves it.
extern const struct eh_frame_cie cfi_function_entry;
// Offsets never go back.
void cfi_program_advance(struct cfi_program *program, size_t offset);
void cfi_program_define_cfa(struct cfi_program *program, unsigned base, uint64_t distance);
// From `offset` on the CFA is as given, and the frame pointer is saved just below the return
// address, or is not.
void cfi_program_set(struct cfi_program *program, size_t offset, unsigned base, uint64_t distance,
                     bool fp_is_saved);
// The same for any rule whose CFA is a register's value plus an offset. It can serve as a visitor.
void cfi_program_add_row(void *program, uint64_t offset, const struct frame_rule *rule);
// Replaces `section` with one for such a program alone, which lies at its function's own address.
void eh_frame_write_function(struct buffer *section, uint64_t address, uint64_t size,
                             struct span program);
