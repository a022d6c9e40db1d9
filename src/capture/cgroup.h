// These functions find a cgroup in the hierarchy that perf events follow, and the processes in it.
#pragma once

#include "base/error.h"
#include "target/procfs.h"

// Where that hierarchy is mounted: version 1's perf_event if there is one, or else version 2.
bool cgroup_find_hierarchy(struct buffer *mount_point);
// Opens a cgroup's directory, or returns -1. `given` is that directory, or its path within the
// hierarchy, perhaps as a whole line of /proc/PID/cgroup.
int cgroup_open(const char *given, struct error *error);
// False once it has been removed.
bool cgroup_exists(int fd);
// Appends its processes, and those of the cgroups below it.
void cgroup_list_processes(int fd, thread_ids *processes);
