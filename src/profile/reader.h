// The reader opens a profile file. After a successful read every reference in the profile is in
// range, and late names are applied.
//
// A file that is cut short or damaged still opens, up to the last sound chunk, and carries a
// warning that says so.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// Both initialise `profile`, which must be deinitialised even after a failure.
// Several files are merged, each recording once, and "-" is standard input.
bool profile_read_files(struct profile *profile, char *const *paths, size_t count,
                        struct error *error);
// `name` is for messages.
bool profile_read(struct profile *profile, struct span bytes, const char *name,
                  struct error *error);
// Whether there is a regular file that begins as a profile does.
bool profile_file_exists(const char *path);
