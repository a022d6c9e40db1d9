// These functions put into the profile what a runtime has said itself: the stacks of its own
// samples, and the places where it deoptimised. Nothing has to be unwound for them.
#pragma once

#include "stackwalk/process_sites.h"

// The code that stands for a function, in whichever tier it ran.
uint32_t given_stacks_add_function(struct profile *profile, struct process_sites *sites,
                                   const struct runtime *runtime, struct span name,
                                   struct span file);
uint32_t given_stacks_intern(struct profile *profile, struct process_sites *sites,
                             const struct vm_sample *sample);
// Fills in the row's code, offset and location, as far as they are known. `vm` may be NULL.
void given_stacks_place(struct profile *profile, struct process *process, const struct vm *vm,
                        const struct vm_deoptimization *given, struct profile_deoptimization *row);
