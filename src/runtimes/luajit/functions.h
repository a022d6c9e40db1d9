// This function names a frame of LuaJIT's stack. A function is known by the address of its
// bytecode, which follows its prototype.
#pragma once

#include "runtimes/common/stack_reader.h"

enum { PROTOTYPE_COUNT = 12, PROTOTYPE_CHUNK = 64, PROTOTYPE_SIZE = 104 };

// Set `files` and zero the rest.
struct lua_functions {
    struct stack_reader reader;
    struct vm_files *files;
    struct buffer path, source; // the last file that was read
};

void lua_functions_deinit(struct lua_functions *functions);
// `vm` begins with a `struct lua_functions`.
void lua_functions_symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink);
