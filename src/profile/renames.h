// Some names arrive after their samples have been written, and this applies them.
#pragma once

#include "profile/profile.h"

// Afterwards every sample's stack holds what was there at its time, and no renames are left.
void renames_apply(struct profile *profile);
