// This header writes a function's unwind data in the layout that perf expects: .eh_frame, then its
// header, as if they followed the code.
#pragma once

#include "base/buffer.h"
#include "formats/eh_frame.h"
#include "jitscope.h"

// Working space. It is the caller's, so that running out of memory leaks nothing.
struct unwind_scratch {
    struct buffer program;
    eh_frame_fdes fdes;
};

static inline void unwind_scratch_deinit(struct unwind_scratch *scratch)
{
    buffer_deinit(&scratch->program);
    vec_deinit(&scratch->fdes);
}

static inline uint64_t unwind_data_offset(uint64_t code_size)
{
    return (code_size + 7) & ~UINT64_C(7);
}

// Appends the data and returns the size of its header. If the function has none that is usable, it
// appends nothing and returns 0.
size_t unwind_data_append(struct buffer *output, const struct jitscope_function *function,
                          struct unwind_scratch *scratch);
