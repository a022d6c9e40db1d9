#include "target/target.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/proc_maps.h"
#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

void target_roots_close_idle(struct target_roots *roots, uint64_t idle_since)
{
    size_t kept = 0;
    vec_each (root, &roots->all) {
        if (root->used_at >= idle_since) {
            roots->all.items[kept++] = *root;
            continue;
        }
        io_close(&root->fd);
        io_close(&root->namespace_fd);
    }
    roots->all.count = kept;
}

void target_roots_deinit(struct target_roots *roots)
{
    target_roots_close_idle(roots, UINT64_MAX);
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
            root->device == directory.st_dev) {
            root->used_at = clock_now();
            return root->fd;
        }
    }
    if (!vec_reserve(&roots->all, roots->all.count + 1))
        return -1;
    struct target_root root = {namespace.st_ino, directory.st_ino,       directory.st_dev,
                               io_take(&fd),     io_take(&namespace_fd), clock_now()};
    vec_push(&roots->all, root);
    return root.fd;
}

bool target_refresh(struct target *target, struct target_roots *roots)
{
    if (target->import)
        return true;
    struct process_status status;
    if (procfs_read_status(target->pid, &status)) {
        target->inner_pid = status.inner_pid;
        target->user = status.user;
    }
    int root_fd = find_root(roots, target->pid);
    if (root_fd >= 0)
        target->root_fd = root_fd;
    return root_fd >= 0;
}

bool target_may_own(const struct target *target, const struct stat *file)
{
    return target->import || file->st_uid == target->user || file->st_uid == 0;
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

static int open_from_cache(const struct import_context *past, struct span build_id)
{
    AUTO_BUFFER id = {0}, path = {0};
    if (!past->build_id_cache || build_id.size < 2)
        return -1;
    text_append_hex(&id, build_id);
    buffer_format(&path, "%s/.build-id/%.2s/%s/elf", past->build_id_cache, buffer_text(&id),
                  buffer_text(&id) + 2);
    return open_regular(buffer_text(&path));
}

int target_open_mapped(const struct target *target, const struct event_mapping *mapping,
                       unsigned route)
{
    if (target->import && route)
        return route == 1 ? open_from_cache(target->import, mapping->build_id) : -1;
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

static bool is_after(struct statx_timestamp stamp, uint64_t time)
{
    struct timespec when = {stamp.tv_sec, stamp.tv_nsec};
    return clock_convert(CLOCK_REALTIME, clock_from_timespec(when)) > time;
}

// Anyone can set a time of modification, and a rename or a chmod sets the time of change.
bool target_file_is_newer(int fd, uint64_t time)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, STATX_CTIME | STATX_MTIME | STATX_BTIME, &status) == 0 &&
           is_after(status.stx_ctime, time) &&
           (is_after(status.stx_mtime, time) ||
            ((status.stx_mask & STATX_BTIME) && is_after(status.stx_btime, time)));
}

bool target_read_memory(const struct target *target, uint64_t address, size_t size,
                        struct buffer *bytes)
{
    bytes->count = 0;
    errno = ESRCH;
    if (target->import || !vec_reserve(bytes, size))
        return false;
    struct iovec local = {bytes->items, size}, remote = {(void *)(uintptr_t)address, size};
    errno = 0;
    ssize_t got = process_vm_readv(target->pid, &local, 1, &remote, 1, 0);
    bytes->count = (size_t)MAX(got, 0);
    return got > 0;
}

bool target_read_blocked(const struct target *target, pid_t tid, struct registers *registers,
                         size_t size, struct buffer *stack)
{
    // `running`, or a system call's number and arguments, and then these two registers.
    char name[32];
    snprintf(name, sizeof name, "task/%d/syscall", tid);
    AUTO_BUFFER state = {0};
    procfs_read(target->pid, name, &state);
    uint64_t last[2] = {0};
    struct cursor words = cursor_over(buffer_span(&state));
    for (cursor_until(&words, ' '); cursor_peek(&words) == '0'; cursor_blanks(&words)) {
        last[0] = last[1];
        last[1] = cursor_hex(&words);
    }
    *registers = (struct registers){0};
    registers_set(registers, REGISTER_SP, last[0]);
    registers_set(registers, REGISTER_PC, last[1]);
    return last[0] && last[1] && target_read_memory(target, last[0], size, stack);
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
