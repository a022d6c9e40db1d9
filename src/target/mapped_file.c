#include "target/mapped_file.h"

#include "base/clock.h"
#include "base/io.h"
#include "formats/proc_maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

static int open_link(int directory, const char *name)
{
    return io_reopen_regular(openat(directory, name, O_PATH | O_CLOEXEC));
}

// Devices and the high bits of inode numbers differ between views of overlayfs, btrfs and others.
static bool has_one_device_number(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == EXT4_SUPER_MAGIC ||
            system.f_type == XFS_SUPER_MAGIC);
}

// Each tmpfs counts its inodes from 1, so two containers' files may well have the same number.
static bool has_mapped_inode(int fd, const struct event_mapping *mapping)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    uint64_t device = (uint64_t)major(status.st_dev) << 32 | minor(status.st_dev);
    return !mapping->inode || ((uint32_t)status.st_ino == (uint32_t)mapping->inode &&
                               (device == mapping->device || !has_one_device_number(fd)));
}

// Reaches a memfd or a deleted file without privileges, if the process keeps it open.
static int open_through_descriptors(int process, const struct event_mapping *mapping)
{
    DIR *directory = io_open_directory(process, "fd");
    int fd = -1;
    for (struct dirent *entry; directory && fd < 0 && (entry = readdir(directory));) {
        char link[PATH_MAX];
        ssize_t size = readlinkat(dirfd(directory), entry->d_name, link, sizeof link);
        struct span path = {link, MIN((size_t)MAX(size, 0), mapping->path.size)};
        if (!span_same(path, mapping->path))
            continue;
        fd = open_link(dirfd(directory), entry->d_name);
        if (!has_mapped_inode(fd, mapping))
            io_close(&fd);
    }
    if (directory)
        closedir(directory);
    return fd;
}

// /proc gives a chrooted process's paths as they are from outside, with its root's in front.
static int open_below_chroot(const struct target *target, const char *path)
{
    char root[PATH_MAX];
    ssize_t size = readlinkat(target_directory(target), "root", root, sizeof root);
    if (size <= 0 || strncmp(path, root, (size_t)size) != 0 || path[size] != '/')
        return -1;
    return io_open_regular_in_root(target->root_fd, path + size);
}

static int open_by_route(const struct target *target, const struct event_mapping *mapping,
                         enum open_route route)
{
    AUTO_FREE char *path = memory_copy(mapping->path.data, mapping->path.size);
    char name[64];
    switch (route) {
    case ROUTE_IN_ROOT:
        return io_open_regular_in_root(target->root_fd, path);
    case ROUTE_MAP_FILES:
        snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                 mapping->start + mapping->size);
        return open_link(target_directory(target), name);
    case ROUTE_EXECUTABLE:
        return open_link(target_directory(target), "exe");
    case ROUTE_DESCRIPTORS:
        return open_through_descriptors(target_directory(target), mapping);
    case ROUTE_BELOW_CHROOT:
        return open_below_chroot(target, path);
    case ROUTE_IMPORTED_COPY:
        return target->import ? target->import->open_copy(target->import, mapping) : -1;
    default:
        return -1;
    }
}

int mapped_file_open(const struct target *target, const struct event_mapping *mapping,
                     enum open_route route)
{
    int fd = open_by_route(target, mapping, route);
    if (route != ROUTE_IMPORTED_COPY && !has_mapped_inode(fd, mapping))
        io_close(&fd);
    return fd;
}

static bool is_after(struct statx_timestamp stamp, uint64_t time)
{
    struct timespec when = {stamp.tv_sec, stamp.tv_nsec};
    return clock_convert(CLOCK_REALTIME, clock_from_timespec(when)) > time;
}

// Anyone can set a time of modification, and a rename or a chmod sets the time of change. A
// change that is yet to come was timed by another clock, such as a file server's, and says nothing.
bool mapped_file_is_newer(int fd, uint64_t time)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, STATX_CTIME | STATX_MTIME | STATX_BTIME, &status) == 0 &&
           is_after(status.stx_ctime, time) && !is_after(status.stx_ctime, clock_now() + SECOND) &&
           (is_after(status.stx_mtime, time) ||
            ((status.stx_mask & STATX_BTIME) && is_after(status.stx_btime, time)));
}

int mapped_file_open_vdso(void)
{
    AUTO_BUFFER maps = {0};
    io_read_file("/proc/self/maps", &maps);
    struct event_mapping vdso;
    if (!proc_maps_find(buffer_span(&maps), "[vdso]", &vdso))
        return -1;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (!io_write_all(fd, (struct span){(const char *)(uintptr_t)vdso.start, vdso.size}))
        io_close(&fd);
    return fd;
}
