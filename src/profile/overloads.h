// Adds their parameters to the names of functions that would otherwise look the same.
#pragma once

#include "profile/profile.h"

void overloads_tell_apart(struct profile *profile);
