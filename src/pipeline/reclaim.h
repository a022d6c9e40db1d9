// Closes what only processes that have ended were using, and says so if descriptors still run out.
#pragma once

#include "pipeline/tasks.h"

// Lets go of the roots and namespaces that no process has used for a while.
void reclaim_idle_roots(struct tasks *tasks);
// Closes the files that no process maps, and that the profile needs no more.
void reclaim_unsampled_binaries(struct tasks *tasks);
// Call before and after whatever opens files. It may destroy any process that has ended.
void reclaim_descriptors(struct tasks *tasks);
