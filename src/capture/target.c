#include "capture/target.h"

#include "base/clock.h"
#include "base/io.h"
#include "capture/procfs.h"
#include "formats/proc_maps.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

void target_roots_deinit(struct target_roots *roots)
{
    vec_each (root, &roots->all) {
        io_close(&root->fd);
        io_close(&root->namespace_fd);
    }
    vec_deinit(&roots->all);
}

static int find_root(struct target_roots *roots, pid_t pid)
{
    AUTO_CLOSE int fd = open(procfs_path(pid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int namespace_fd = open(procfs_path(pid, "ns/mnt").text, O_RDONLY | O_CLOEXEC);
    struct stat directory, namespace;
    if (fd < 0 || namespace_fd < 0 || fstat(fd, &directory) || fstat(namespace_fd, &namespace))
        return -1;
    vec_each (root, &roots->all) {
        if (root->mount_namespace == namespace.st_ino && root->inode == directory.st_ino &&
            root->device == directory.st_dev)
            return root->fd;
    }
    if (!vec_reserve(&roots->all, roots->all.count + 1))
        return -1;
    struct target_root root = {namespace.st_ino, directory.st_ino, directory.st_dev, io_take(&fd),
                               io_take(&namespace_fd)};
    vec_push(&roots->all, root);
    return root.fd;
}

void target_refresh(struct target *target, struct target_roots *roots)
{
    struct process_status status;
    if (procfs_read_status(target->pid, &status)) {
        target->inner_pid = status.inner_pid;
        target->user = status.user;
    }
    int root_fd = find_root(roots, target->pid);
    if (root_fd >= 0)
        target->root_fd = root_fd;
}

bool target_may_own(const struct target *target, const struct stat *file)
{
    return file->st_uid == target->user || file->st_uid == 0;
}

bool target_postdates(const struct target *target, const struct stat *file)
{
    uint64_t written = clock_convert(CLOCK_REALTIME, clock_from_timespec(file->st_mtim));
    return written + clock_file_time_lag() < target->start_time;
}

static int open_regular(const char *path)
{
    return io_reopen_regular(open(path, O_PATH | O_CLOEXEC));
}

static bool has_mapped_inode(int fd, const struct event_mapping *mapping)
{
    // Devices and the high bits of inode numbers differ between views of overlayfs and btrfs.
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
           (!mapping->inode || (uint32_t)status.st_ino == (uint32_t)mapping->inode);
}

// Reaches a memfd or a deleted file without privileges, if the process keeps it open.
static int open_through_descriptors(pid_t pid, const struct event_mapping *mapping)
{
    DIR *directory = opendir(procfs_path(pid, "fd").text);
    int fd = -1;
    for (struct dirent *entry; directory && fd < 0 && (entry = readdir(directory));) {
        char link[PATH_MAX];
        ssize_t size = readlinkat(dirfd(directory), entry->d_name, link, sizeof link);
        struct span path = {link, MIN((size_t)MAX(size, 0), mapping->path.size)};
        if (!span_same(path, mapping->path))
            continue;
        fd = io_reopen_regular(openat(dirfd(directory), entry->d_name, O_PATH | O_CLOEXEC));
        if (!has_mapped_inode(fd, mapping))
            io_close(&fd);
    }
    if (directory)
        closedir(directory);
    return fd;
}

int target_open_mapped(const struct target *target, const struct event_mapping *mapping,
                       unsigned route)
{
    AUTO_FREE char *path = memory_copy(mapping->path.data, mapping->path.size);
    char name[64];
    int fd = -1;
    switch (path ? route : MAPPED_FILE_ROUTES) {
    case 0:
        fd = io_open_regular_in_root(target->root_fd, path);
        break;
    case 1:
        snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                 mapping->start + mapping->size);
        fd = open_regular(procfs_path(target->pid, name).text);
        break;
    case 2:
        fd = open_regular(procfs_path(target->pid, "exe").text);
        break;
    case 3:
        fd = open_through_descriptors(target->pid, mapping);
        break;
    case 4:
        fd = open_regular(path); // /proc gives a chrooted process's paths from outside
        break;
    default:
        break;
    }
    if (!has_mapped_inode(fd, mapping))
        io_close(&fd);
    return fd;
}

bool target_read_memory(const struct target *target, uint64_t address, size_t size,
                        struct buffer *bytes)
{
    bytes->count = 0;
    if (!vec_reserve(bytes, size))
        return false;
    struct iovec local = {bytes->items, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(target->pid, &local, 1, &remote, 1, 0);
    bytes->count = (size_t)MAX(got, 0);
    return got > 0;
}

int target_open_vdso(void)
{
    AUTO_BUFFER maps = {0};
    io_read_file("/proc/self/maps", &maps);
    for (struct cursor lines = cursor_over(buffer_span(&maps)); cursor_left(&lines);) {
        struct event_mapping mapping;
        if (!proc_maps_parse_executable(cursor_until(&lines, '\n'), &mapping) ||
            !span_is(mapping.path, "[vdso]"))
            continue;
        int fd = memfd_create("vdso", MFD_CLOEXEC);
        if (!io_write_all(fd, (struct span){(const char *)(uintptr_t)mapping.start, mapping.size}))
            io_close(&fd);
        return fd;
    }
    return -1;
}
