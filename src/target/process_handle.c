#include "target/process_handle.h"

#include "base/clock.h"
#include "base/io.h"
#include "formats/proc_maps.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// Converting a start time to the events' clock is not exact.
#define START_TIME_SLACK MILLISECOND
// No new program has any of its memory mapped this soon, and no pid is given out again.
#define QUICKER_THAN_AN_EXEC (20 * MICROSECOND)

static int leader_directory(const struct process_handle *handle)
{
    return handle->leader_fd >= 0 ? handle->leader_fd : handle->directory_fd;
}

static bool has_memory(int directory)
{
    return readlinkat(directory, "exe", &(char){0}, 1) >= 0 || errno != ENOENT;
}

// Returns whether it has moved to another thread, because the one that it used has exited.
static bool change_thread(struct process_handle *handle)
{
    if (handle->directory_fd < 0 || has_memory(handle->directory_fd))
        return false;
    int leader = leader_directory(handle), fd = -1;
    thread_ids threads = {0};
    procfs_list_threads(leader, &threads);
    for (size_t i = 0; i < threads.count && fd < 0; i++) {
        fd = procfs_open_thread(leader, threads.items[i]);
        if (fd >= 0 && has_memory(fd))
            handle->tid = threads.items[i];
        else
            io_close(&fd);
    }
    vec_deinit(&threads);
    if (fd < 0)
        return false;
    if (handle->leader_fd >= 0)
        io_close(&handle->directory_fd);
    io_close(&handle->maps_fd);
    handle->leader_fd = leader;
    handle->directory_fd = fd;
    return true;
}

int process_handle_directory(struct process_handle *handle)
{
    if (handle->leader_fd >= 0)
        change_thread(handle);
    errno = ESRCH;
    if (handle->directory_fd >= 0 || handle->has_ended)
        return handle->directory_fd;
    handle->tid = handle->pid;
    handle->directory_fd = procfs_open(handle->pid);
    if (handle->directory_fd < 0)
        return -1;
    uint64_t start_time;
    if (!procfs_read_start_time(handle->directory_fd, &start_time)) {
        io_close(&handle->directory_fd);
    } else if (start_time > handle->seen_at + procfs_clock_lead() + START_TIME_SLACK) {
        io_close(&handle->directory_fd);
        errno = ESRCH;
    }
    change_thread(handle);
    return handle->directory_fd;
}

void process_handle_note_exit(struct process_handle *handle, pid_t tid)
{
    if (tid == handle->tid)
        change_thread(handle);
}

// A descriptor of `maps` stays with the address space that it was opened on, and shows nothing once
// that has gone. Unlike `mem`, it takes no rights over the file's owner.
static bool open_maps(struct process_handle *handle, struct buffer *maps)
{
    if (process_handle_directory(handle) < 0)
        return false;
    handle->maps_fd = openat(handle->directory_fd, "maps", O_RDONLY | O_CLOEXEC);
    if (handle->maps_fd < 0)
        return false;
    struct event_mapping vdso = {0};
    if (io_read_all(handle->maps_fd, maps) && maps->count) {
        proc_maps_find(buffer_span(maps), "[vdso]", &vdso);
        if (!handle->vdso_start || vdso.start == handle->vdso_start) {
            handle->vdso_start = vdso.start;
            return true;
        }
    }
    io_close(&handle->maps_fd);
    errno = ESRCH;
    return false;
}

bool process_handle_read_maps(struct process_handle *handle, struct buffer *maps)
{
    bool is_read = handle->maps_fd < 0 ? open_maps(handle, maps)
                                       : lseek(handle->maps_fd, 0, SEEK_SET) == 0 &&
                                             io_read_all(handle->maps_fd, maps);
    maps->count = is_read ? maps->count : 0;
    return maps->count;
}

static enum read_status status_of(int number)
{
    if (number == EPERM || number == EACCES)
        return READ_DENIED;
    return number == ESRCH || number == ENOENT ? READ_GONE : READ_UNMAPPED;
}

static bool is_still_there(const struct process_handle *handle)
{
    return pread(handle->maps_fd, &(char){0}, 1, 0) == 1;
}

// The system call takes a pid. So its result counts only if the pinned address space is still there
// afterwards, or was a moment before. That check costs as much as a read.
static enum read_status read_memory(struct remote_memory *memory, uint64_t address, void *to,
                                    size_t *size)
{
    struct process_handle *handle = CONTAINER_OF(memory, struct process_handle, memory);
    AUTO_BUFFER maps = {0};
    if (handle->maps_fd < 0 && !open_maps(handle, &maps))
        return status_of(errno);
    struct iovec local = {to, *size}, remote = {(void *)(uintptr_t)address, *size};
    ssize_t got = process_vm_readv(handle->tid, &local, 1, &remote, 1, 0);
    enum read_status status = got > 0 ? READ_DONE : status_of(errno);
    *size = (size_t)MAX(got, 0);
    uint64_t now = clock_now();
    if (status == READ_DONE && now < handle->confirmed_at + QUICKER_THAN_AN_EXEC)
        return status;
    handle->confirmed_at = is_still_there(handle) ? now : 0;
    return handle->confirmed_at ? status : READ_GONE;
}

void process_handle_init(struct process_handle *handle, pid_t pid, uint64_t seen_at)
{
    *handle = (struct process_handle){{.read = read_memory}, pid,           seen_at,
                                      .directory_fd = -1,    .maps_fd = -1, .leader_fd = -1};
}

void process_handle_close(struct process_handle *handle)
{
    io_close(&handle->directory_fd);
    io_close(&handle->leader_fd);
    io_close(&handle->maps_fd);
}

void process_handle_end(struct process_handle *handle)
{
    process_handle_close(handle);
    handle->has_ended = true;
}

bool process_handle_read_start_time(struct process_handle *handle, uint64_t *time)
{
    return process_handle_directory(handle) >= 0 &&
           procfs_read_start_time(leader_directory(handle), time);
}

bool process_handle_exists(const struct process_handle *handle)
{
    return handle->directory_fd >= 0 ? faccessat(leader_directory(handle), "stat", F_OK, 0) == 0
                                     : procfs_has_pid(handle->pid);
}

bool process_handle_has_exited(struct process_handle *handle)
{
    int directory = process_handle_directory(handle);
    return (directory < 0 || !procfs_is_running(leader_directory(handle))) && errno != EMFILE;
}

// A descriptor of `mem` stays with its address space too, so the byte cannot reach another program.
bool process_handle_write_byte(struct process_handle *handle, uint64_t address, uint8_t value)
{
    AUTO_BUFFER maps = {0};
    if (handle->maps_fd < 0 && !open_maps(handle, &maps))
        return false;
    AUTO_CLOSE int fd = openat(handle->directory_fd, "mem", O_WRONLY | O_CLOEXEC);
    return fd >= 0 && is_still_there(handle) && pwrite(fd, &value, 1, (off_t)address) == 1;
}

// A signal that one program catches may kill the next.
bool process_handle_signal(struct process_handle *handle, int number)
{
    AUTO_BUFFER maps = {0};
    if (handle->maps_fd < 0 && !open_maps(handle, &maps))
        return false;
    bool is_there = is_still_there(handle);
    errno = ESRCH;
    return is_there && process_handle_signal_any_program(handle, number);
}

bool process_handle_can_signal(void)
{
    return syscall(SYS_pidfd_send_signal, -1, 0, NULL, 0) == 0 || errno != ENOSYS;
}

bool process_handle_signal_any_program(struct process_handle *handle, int number)
{
    return process_handle_directory(handle) >= 0 &&
           syscall(SYS_pidfd_send_signal, leader_directory(handle), number, NULL, 0) == 0;
}
