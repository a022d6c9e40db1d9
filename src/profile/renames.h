// Applies the names that arrived after their samples had been written.
#pragma once

#include "profile/profile.h"

// Afterwards every sample's stack holds what was there at its time, and no renames are left.
void renames_apply(struct profile *profile);
