// An evaluator is the native function in which a VM runs the frames of its own stack. Compilers
// move its rare paths into a separate piece, which in a stripped binary has no name.
#pragma once

#include "stackwalk/process_sites.h"

bool evaluators_include(struct process_sites *sites, const struct vm *vm,
                        const struct vm_stack *stack, struct site *site);
