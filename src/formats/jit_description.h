// A description is one generated function as its source tells of it, whether that is a file, a list
// for debuggers or a runtime's own tables. The spans last until that source is next used.
#pragma once

#include "formats/eh_frame.h"
#include "formats/line_table.h"

struct jit_description {
    uint64_t address, size; // where it was first loaded
    struct span name, bytes;
    struct eh_frame eh_frame;
    const struct line_table *lines; // may be NULL
};
