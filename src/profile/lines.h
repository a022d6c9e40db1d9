// These functions look up source locations in a profile that was read from a file.
#pragma once

#include "profile/profile.h"

// Sorts the lines, and sets every frame's location.
void lines_prepare(struct profile *profile);
uint32_t lines_location_at(const struct profile *profile, uint32_t code, uint64_t offset);
