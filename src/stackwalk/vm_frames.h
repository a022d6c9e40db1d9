// This function turns a VM frame into the profile's frames, through the reader of its VM. Each of
// the VM's functions is one code, whose offsets are positions in it.
#pragma once

#include "stackwalk/process_sites.h"

typedef VEC(uint32_t) frame_rows;

// Appends any number of frames, the outermost first.
void vm_frames_name(struct profile *profile, struct process_sites *sites,
                    const struct vm_frame *frame, uint64_t time, frame_rows *rows);

// These give the same row each time. The offsets of a source function's code are line numbers.
uint32_t vm_frames_source_code(struct profile *profile, struct process_sites *sites,
                               struct profile_code code, const char *why_no_listing);
uint32_t vm_frames_at(struct profile *profile, struct process_sites *sites, uint32_t code,
                      uint32_t position);
// From `offset` on, the code is at this line of its function's file, or with 0 at none.
void vm_frames_add_line(struct profile *profile, uint32_t code, uint32_t offset, uint32_t line);
