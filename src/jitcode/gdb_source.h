// This source follows the list of objects that a JIT keeps for debuggers, under the GDB JIT
// interface.
#pragma once

#include "jitcode/jit_source.h"

extern const struct jit_source_kind gdb_source_kind;

struct jit_source *gdb_source_create(uint64_t descriptor_address, struct span module_path);
