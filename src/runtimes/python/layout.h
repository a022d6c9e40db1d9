// A layout says where one build of CPython keeps what the reader needs. From 3.13 on the binary has
// a table of these offsets. Those of older versions are listed here.
#pragma once

#include "runtimes/common/reader.h"

enum python_field {
    RUNTIME_INTERPRETERS,
    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    THREAD_NEXT,
    THREAD_ID,
    THREAD_FRAME, // in 3.11 and 3.12, a record on the C stack that holds it
    FRAME_CALLER,
    FRAME_CODE,
    FRAME_INSTRUCTION,
    FRAME_ENTRY, // a byte that says whether an evaluator began with this frame
    CODE_FILE,
    CODE_NAME,
    CODE_QUALIFIED_NAME,
    CODE_LINES,
    CODE_FIRST_LINE,
    CODE_BYTECODE,
    CODE_COPIES, // of the bytecode, one for each thread; only in a free-threaded build
    OBJECT_TYPE,
    STRING_HEADER_SIZE,
    PYTHON_FIELD_COUNT,
};

struct python_layout {
    uint32_t minor; // 8 stands for any before 3.9
    bool is_free_threaded;
    uint16_t at[PYTHON_FIELD_COUNT];
    struct vm_stack stack; // with the file's own addresses
};

void python_layout_init(struct python_layout *layout, const struct module *module);

// These follow an object's type, in every version.
static inline size_t python_size_offset(const struct python_layout *layout)
{
    return layout->at[OBJECT_TYPE] + 8U;
}

static inline size_t python_hash_offset(const struct python_layout *layout)
{
    return layout->at[OBJECT_TYPE] + 16U;
}
