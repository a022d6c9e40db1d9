// A copy of a native stack lacks a VM's own stack, so that is read from the process as soon after
// the sample as can be. The thread runs on meanwhile. So a caller counts only if it is seen twice
// in a row, and a gap, which is a frame with the tag 0, stands for those that are not.
#pragma once

#include "arch/registers.h"
#include "process/process.h"

struct late_reader;

// Replaces `frames` with those that the BPF walker would have sent. They are empty if the process
// has no such stack, or it cannot be read, or it keeps changing. `*reader` is NULL at first, and is
// freed with free().
void late_stack_read(struct late_reader **reader, const struct process *process, uint32_t tid,
                     const struct registers *registers, struct buffer *frames);
