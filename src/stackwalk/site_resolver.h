// This answers the walker's questions about addresses, from what the process has mapped, what it
// has announced, and what its VMs' readers say.
#pragma once

#include "stackwalk/site_finder.h"

// For one sample, at `time`.
void site_finder_init(struct site_finder *finder, struct profile *profile,
                      struct process_sites *sites, uint64_t time);
// For a walk that lacks the frame pointer's register.
void site_finder_seek_frames(struct site_finder *finder);
// For a site that `is_checked_by_vm`, before a frame there is named. `frame` may be NULL.
void site_finder_check_code(struct site_finder *finder, struct site *site,
                            const struct vm_frame *frame);
