// A function's unwind data, in the layout that perf expects: .eh_frame, then its header, as if they
// followed the code.
#pragma once

#include "base/buffer.h"
#include "jitscope.h"

static inline uint64_t unwind_data_offset(uint64_t code_size)
{
    return (code_size + 7) & ~UINT64_C(7);
}

// Appends the data and returns the size of its header. If the function has none that is usable, it
// appends nothing and returns 0. `scratch` is only working space.
size_t unwind_data_append(struct buffer *output, const struct jitscope_function *function,
                          struct buffer *scratch);
