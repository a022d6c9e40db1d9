// This header turns one line of /proc/PID/maps into the event that the kernel would have sent for
// it.
#pragma once

#include "formats/perf_record.h"

// False for a line that is malformed or describes memory that is not executable.
bool proc_maps_parse_executable(struct span line, struct event_mapping *mapping);
// The first executable mapping with this path. False, having changed nothing, if there is none.
bool proc_maps_find(struct span maps, const char *path, struct event_mapping *found);
