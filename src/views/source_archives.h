// Some runtimes ship the sources of their library in a zip file, near their own binary.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

// All zeros is ready for use. The archives are listed when the first file is asked for.
struct source_archives {
    bool are_listed;
    VEC(struct source_archive *) all;
};

void source_archives_deinit(struct source_archives *archives);
// Looks for a relative path, which may lie in one more folder, in the archives of the profile's
// runtimes. `place` becomes the archive's path and the member's.
bool source_archives_read(struct source_archives *archives, const struct profile *profile,
                          struct span path, struct buffer *place, struct buffer *contents);
