// This source stands for a VM's own account of its code. It is never polled. It is asked about one
// address at a time, unless the VM's reader makes announcements for it.
#pragma once

#include "jitcode/jit_source.h"

struct jit_source *vm_source_create(const struct runtime *runtime, void *vm);
// False if the VM has no code there. Otherwise `*function` is that code's, or NULL if it could not
// be read.
bool vm_source_find(struct jit_source *source, uint64_t address, bool is_in_module,
                    struct profile *profile, struct vm_code *code, struct jit_function **function);
