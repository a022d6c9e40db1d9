// These functions read fields from the contents of /proc/PID/stat.
#pragma once

#include "base/span.h"

#include <stdint.h>

// To within 10 ms, and never too late. 0 if unknown.
uint64_t proc_stat_start_time(struct span stat);
// False for a zombie.
bool proc_stat_is_running(struct span stat);
uint64_t proc_stat_parent(struct span stat);
