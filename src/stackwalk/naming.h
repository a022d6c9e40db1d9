// These functions turn sites into the profile's frames, and correct frames when names arrive late.
//
// Samples go to the file within a second, under the best name known then. A frame that no symbol
// explains belongs to one address of one process, so that a later row can rename just that frame,
// for just part of its time.
#pragma once

#include "stackwalk/process_sites.h"

// For a site as it was just found, for a sample at `time`.
uint32_t naming_frame(struct profile *profile, struct process_sites *sites, struct site *site,
                      uint64_t time);
// Adds renames for whatever the process's timeline has learned since the last call.
void naming_catch_up(struct profile *profile, struct process_sites *sites);
// For when no more names can come. Moves what is still unannounced into regions: see regions.h.
void naming_split_unannounced(struct profile *profile, struct process_sites *sites);
