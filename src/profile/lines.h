// These functions look up source locations in a profile that was read from a file.
#pragma once

#include "profile/profile.h"

typedef VEC(uint32_t) function_list;

// Sorts the lines, and sets every frame's location.
void lines_prepare(struct profile *profile);
// Appends each function that was inlined into a code, once.
void lines_list_inlined(const struct profile *profile, uint32_t code, function_list *functions);
uint32_t lines_location_at(const struct profile *profile, uint32_t code, uint64_t offset);
