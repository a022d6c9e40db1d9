// Processes share root directories. Each is held open here, so that it outlasts its processes and
// their files can still be found after they have exited.
#pragma once

#include "base/memory.h"

#include <stdint.h>
#include <sys/types.h>

struct target_root {
    ino_t mount_namespace, inode;
    dev_t device;
    int fd, namespace_fd;
    uint64_t used_at;
};

// All zeros is an empty set.
struct target_roots {
    VEC(struct target_root) all;
};

void target_roots_deinit(struct target_roots *roots);
// The root of the process with this directory in /proc, or -1. The descriptor stays the set's.
int target_roots_find(struct target_roots *roots, int process);
// Closes those last used before then. No target may still refer to one.
void target_roots_close_idle(struct target_roots *roots, uint64_t idle_since);
