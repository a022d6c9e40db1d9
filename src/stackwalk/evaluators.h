// An evaluator is the native function in which a VM runs the frames of its own stack. Compilers
// move its rare paths into a separate piece, which in a stripped binary has no name.
#pragma once

#include "stackwalk/process_sites.h"

typedef VEC(size_t) index_list;

// Lists where they are among the walk's frames, the innermost first. An evaluator that has called
// the VM's interpreter or its generated code becomes one frame with that.
void evaluators_find(struct walk *walk, struct process_sites *sites, uint8_t tag,
                     const struct vm_stack *stack, index_list *evaluators);
// Whether a frame is in code that the VM's JIT has announced.
bool evaluators_are_announced(const struct walk *walk, const struct process *process, uint8_t tag);
