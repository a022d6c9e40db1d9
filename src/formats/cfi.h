// This interpreter runs DWARF call frame instructions. Others reach it through eh_frame.h.
#pragma once

#include "arch/common/frame_rule.h"
#include "base/cursor.h"

struct eh_frame_cie {
    size_t offset;
    bool is_valid, is_signal, has_augmentation_data;
    uint8_t pointer_encoding;
    uint64_t code_alignment, return_column;
    int64_t data_alignment;
    struct span program;
    struct frame_rule initial;
};

typedef void eh_frame_row_visitor(void *context, uint64_t address, const struct frame_rule *rule);

struct cfi_run {
    const struct eh_frame_cie *cie;
    struct frame_rule rule;
    uint64_t address, end;
    eh_frame_row_visitor *visit; // NULL while running a CIE's initial instructions
    void *context;
    int32_t far_offsets[SAVED_COUNT]; // from the CFA, of the slots that `rule` cannot give so; or 0
};

// The state ahead of a CIE's initial instructions. A link register holds the return address.
struct cfi_run cfi_begin_cie(const struct eh_frame_cie *cie);
// Visits every row but the last, which is left in `run`.
bool cfi_execute(struct cfi_run *run, struct cursor program);
