// These functions close what only processes that have ended were using, and say so if descriptors
// still run out.
#pragma once

#include "pipeline/tasks.h"

// Lets go of the roots and namespaces that no process has used for a while.
void reclaim_idle_roots(struct tasks *tasks);
// Sets `is_in_use` for the binaries that a process maps, and gives any of them that has lost its
// root that of the process.
void reclaim_mark_used_binaries(struct tasks *tasks);
// Call before and after whatever opens files. It may destroy any process that has ended.
void reclaim_descriptors(struct tasks *tasks);
