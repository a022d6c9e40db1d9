// A pattern is how a user names a function on the command line.
#pragma once

#include "profile/profile.h"

// An exact pattern is the whole name, with or without an overload's parameters, or NAME@PLACE.
// Otherwise any part of the name will do.
bool function_matches(const struct profile *profile, uint32_t function, const char *pattern,
                      bool exactly);
