// This function puts the frames of a VM's own stack in their places among the native ones.
//
// Each call of the VM's evaluator runs some frames, of which the reader knows the outermost. Such a
// run takes the place of its evaluator's frame. They are paired from the inside out, so a native
// stack that is cut short loses none of the VM's frames.
#pragma once

#include "stackwalk/process_sites.h"

// `frames` are as the BPF walker sends them, with their ending.
void merging_add_vm_stack(struct walk *walk, struct process_sites *sites,
                          const struct profile *profile, struct span frames);
// For a sample whose VM stack could not be read in time. Announced code has its name all the same,
// and the walk must not pass for complete without that function's callers.
void merging_miss_vm_stack(struct walk *walk, const struct process *process);
// Tells the reader which thread they came from, before the native stack is walked.
void merging_introduce_thread(struct process_sites *sites, struct span frames);
