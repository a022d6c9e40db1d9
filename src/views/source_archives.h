// Some runtimes ship the sources of their library in a zip file, near their own binary.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

// Looks for a relative path, which may lie in one more folder, in the archives of the profile's
// runtimes. `place` becomes the archive's path and the member's.
bool source_archives_read(const struct profile *profile, struct span path, struct buffer *place,
                          struct buffer *contents);
