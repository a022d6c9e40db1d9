// This reader takes .eh_frame, whole or as the loose fragments that JITs write, or .debug_frame,
// and runs its programs. It follows only the registers that finding a caller needs.
#pragma once

#include "base/memory.h"
#include "formats/cfi.h"

struct eh_frame {
    struct span bytes;
    uint64_t address; // where the bytes lie, or would, for the sake of relative pointers
};

struct eh_frame_fde {
    uint64_t start, size; // the code that it describes
    size_t offset;        // of the FDE in the section
};

typedef VEC(struct eh_frame_fde) eh_frame_fdes;

// Set the first two and zero the rest.
struct eh_frame_reader {
    struct eh_frame section;
    bool is_debug_frame; // which marks and finds its CIEs in another way
    size_t offset;
    struct eh_frame_cie cie; // the last one used: neighbours nearly always share it
};

// False at the end. Entries that cannot be understood are passed over.
bool eh_frame_next(struct eh_frame_reader *reader, struct eh_frame_fde *fde);
// Appends the FDEs that start in [start, start + size), in order of address.
void eh_frame_list(struct eh_frame_reader *reader, uint64_t start, uint64_t size,
                   eh_frame_fdes *fdes);
// Reports each address from which a rule holds, in order. From a part of the program that cannot
// be understood, the rule is CFA_UNKNOWN.
void eh_frame_run(struct eh_frame_reader *reader, const struct eh_frame_fde *fde,
                  eh_frame_row_visitor *visit, void *context);
// The FDE's instructions. Its CIE is then the reader's.
struct span eh_frame_program(struct eh_frame_reader *reader, const struct eh_frame_fde *fde);
// Where .eh_frame lies according to an .eh_frame_hdr at `address`, or 0.
uint64_t eh_frame_address_from_header(struct span header, uint64_t address);
