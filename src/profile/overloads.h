// Overloaded functions would look the same, so this adds their parameters to their names.
#pragma once

#include "profile/profile.h"

// `is_sampled` is by function.
void overloads_tell_apart(struct profile *profile, const bool *is_sampled);
