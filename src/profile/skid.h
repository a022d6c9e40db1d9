// An interrupt is taken after the slow instruction, so a sample's address is that of the next one.
// These functions give the blame back to the instruction that had just finished.
#pragma once

#include "profile/profile.h"

// Notes that the event's samples come from interrupts, and are not precise.
void skid_note_event(struct profile *profile, const struct profile_event *event);
// Sets the frames' `blame_shift`, in a profile that was read from a file. A frame that is also
// where a fault or a precise event happened is split in two.
void skid_correct(struct profile *profile);
