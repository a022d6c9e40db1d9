// These functions open the file behind one of a target's mappings. It may have been deleted or
// replaced since, so there are several routes to try. None leads to a file outside the target's
// root, unless the kernel itself says that the target has that file mapped or open.
#pragma once

#include "target/target.h"

enum open_route {
    ROUTE_IN_ROOT,
    ROUTE_MAP_FILES,
    ROUTE_EXECUTABLE,
    ROUTE_DESCRIPTORS,
    ROUTE_BELOW_CHROOT,
    ROUTE_IMPORTED_COPY,
    ROUTE_COUNT,
};

// The result has the mapping's inode, if that is known. Otherwise the caller must check the build
// id.
int mapped_file_open(const struct target *target, const struct event_mapping *mapping,
                     enum open_route route);
// Whether the file was created or written after `time`.
bool mapped_file_is_newer(int fd, uint64_t time);
// A copy of this kernel's vdso, as a file.
int mapped_file_open_vdso(void);
