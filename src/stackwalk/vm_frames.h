// This function turns a VM frame into the profile's frames, through the reader of its VM. Each of
// the VM's functions is one code, whose offsets are positions in it.
#pragma once

#include "stackwalk/process_sites.h"

typedef VEC(uint32_t) frame_rows;

// Appends any number of frames, the outermost first.
void vm_frames_name(struct profile *profile, struct process_sites *sites,
                    const struct vm_frame *frame, uint64_t time, frame_rows *rows);
