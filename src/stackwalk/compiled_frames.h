// Some JITs keep their calls on the VM's own stack, which then says whose machine code a sample is
// in. So they need announce nothing. Such a frame first has only its function and a tier. When its
// process ends, the code around each function's samples is cut into regions and listed.
#pragma once

#include "stackwalk/site_finder.h"
#include "stackwalk/vm_frames.h"

// `rows` are the frames of the VM that ran in `walked`. This replaces the one whose code that is.
void compiled_frames_substitute(struct site_finder *finder, const struct walked_frame *walked,
                                bool is_late, frame_rows *rows);
void compiled_frames_add_machine_code(struct profile *profile, struct process_sites *sites);
