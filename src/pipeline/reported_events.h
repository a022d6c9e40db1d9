// Some events are not seen from outside, but reported by the process: the samples that a VM takes
// itself, and the deoptimisations and pauses in a jitdump. These functions add them to the profile.
#pragma once

#include "pipeline/tasks.h"

// Takes those up to the tasks' horizon.
void reported_events_take(struct tasks *tasks, struct process *process);
