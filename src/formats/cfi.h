// The interpreter for DWARF call frame instructions. Only eh_frame.c needs it.
#pragma once

#include "base/cursor.h"
#include "formats/eh_frame.h"

struct cfi_run {
    const struct eh_frame_cie *cie;
    struct frame_rule rule;
    uint64_t address, end;
    eh_frame_row_visitor *visit; // NULL while running a CIE's initial instructions
    void *context;
};

// Visits every row but the last, which is left in `run`.
bool cfi_execute(struct cfi_run *run, struct cursor program);
