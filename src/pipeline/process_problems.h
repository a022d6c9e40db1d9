// These functions warn of what namespaces, permissions and an early exit kept from the recorder.
#pragma once

#include "process/process.h"

// Call when the process's perf map has been found. `running` holds processes by pid.
void process_problems_check_map(const struct process *process, const struct map *running,
                                struct profile *profile);
void process_problems_report(const struct process *process, struct profile *profile);
