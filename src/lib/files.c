#include "lib/files.h"

#include "base/clock.h"
#include "base/io.h"
#include "formats/proc_stat.h"
#include "formats/recorder_mark.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MARKER_SIZE = 4096, LOCK_ATTEMPTS = 100 };

static uint64_t read_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

// Profilers find a dump by seeing it mapped executable.
static int start_dump(struct output_file *file, struct span header)
{
    if (file->fd < 0)
        return -errno;
    file->size_limit = read_size_limit();
    int status = output_append(file, header);
    if (status)
        return status;
    void *marker = mmap(NULL, MARKER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file->fd, 0);
    if (marker == MAP_FAILED)
        return -errno;
    file->marker = marker;
    return 0;
}

// perf insists on the name jit-PID.dump, which another JIT in this process may use too.
static int open_public_dump(struct output_file *file, const char *parent, struct span header)
{
    // One allocation before anything is created, so that running out leaves nothing behind.
    char *path = memory_format("%s/jitscope-%d-XXXXXX/jit-%d.dump", parent, getpid(), getpid());
    char *last_slash = strrchr(path, '/');
    *last_slash = '\0';
    int status = mkdtemp(path) ? 0 : -errno;
    if (!status) {
        *last_slash = '/';
        file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
        status = start_dump(file, header);
        if (!status) {
            file->path = path;
            return 0;
        }
        if (file->fd >= 0)
            unlink(path);
        output_close(file);
        *last_slash = '\0';
        rmdir(path);
    }
    free(path);
    return status;
}

// A file outlasts a short-lived process. Memory will do where /tmp is read-only or noexec.
static int open_private_dump(struct output_file *file, struct span header)
{
    file->path = memory_format("/tmp/" RECORDER_DUMP_PREFIX "XXXXXX");
    file->fd = mkostemp(file->path, O_CLOEXEC);
    if (start_dump(file, header) == 0)
        return 0;
    output_remove_dump(file);
    file->fd = memfd_create("jitscope", MFD_CLOEXEC);
    int status = start_dump(file, header);
    if (status)
        output_close(file);
    return status;
}

int output_open_dump(struct output_file *file, const char *parent, struct span header)
{
    *file = CLOSED_FILE;
    return parent ? open_public_dump(file, parent, header) : open_private_dump(file, header);
}

static bool is_older_than(const struct stat *file, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, pid == getpid() ? "/proc/self/stat" : "/proc/%d/stat", pid);
    char storage[1024];
    struct span text = io_read_start(path, storage, sizeof storage);
    uint64_t written = clock_convert(CLOCK_REALTIME, clock_from_timespec(file->st_mtim));
    return text.size && written + clock_file_time_lag() < proc_stat_start_time(text);
}

// What an earlier process with this pid left would give wrong names. The lock keeps two handles
// from both finding it so. Whoever else holds that lock can only delay this.
static void empty_if_stale(int fd, pid_t pid)
{
    for (int attempt = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; attempt++) {
        if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
            return;
        usleep(1000);
    }
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_size && is_older_than(&status, pid))
        (void)!ftruncate(fd, 0);
    flock(fd, LOCK_UN);
}

int output_open_map(struct output_file *file, pid_t pid)
{
    *file = CLOSED_FILE;
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return -errno;
    // Anyone can put something at this path, such as a hard link to a file of ours.
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1)
        return -EPERM;
    if (status.st_size)
        empty_if_stale(fd, pid);
    file->fd = io_take(&fd);
    file->is_shared = true;
    file->size_limit = read_size_limit();
    return 0;
}

static uint64_t size_now(const struct output_file *file)
{
    struct stat status;
    return !file->is_shared || fstat(file->fd, &status) != 0 ? file->size
                                                             : (uint64_t)status.st_size;
}

// Unless another writer has appended to it since.
static void take_back(const struct output_file *file, size_t size)
{
    off_t end = file->is_shared ? lseek(file->fd, 0, SEEK_CUR) : (off_t)(file->size + size);
    if (!file->is_shared || (uint64_t)end == size_now(file))
        (void)!ftruncate(file->fd, end - (off_t)size);
}

int output_append(struct output_file *file, struct span records)
{
    if (file->size_limit != RLIM_INFINITY && size_now(file) + records.size > file->size_limit)
        return -EFBIG;
    ssize_t wrote;
    do {
        wrote = file->is_shared ? write(file->fd, records.data, records.size)
                                : pwrite(file->fd, records.data, records.size, (off_t)file->size);
    } while (wrote < 0 && errno == EINTR);
    if (wrote < 0)
        return -errno;
    if ((size_t)wrote < records.size) {
        take_back(file, (size_t)wrote);
        return -ENOSPC;
    }
    file->size += records.size;
    return 0;
}

bool output_is_abandoned(const struct output_file *file, bool is_overdue)
{
    struct stat status;
    bool was_found = file->path && fstat(file->fd, &status) == 0 && !status.st_nlink;
    return (was_found || is_overdue) && flock(file->fd, LOCK_EX | LOCK_NB) == 0;
}

void output_close(struct output_file *file)
{
    if (file->marker)
        munmap(file->marker, MARKER_SIZE);
    io_close(&file->fd);
    free(file->path);
    *file = CLOSED_FILE;
}

void output_remove_dump(struct output_file *file)
{
    struct stat status;
    if (file->path && fstat(file->fd, &status) == 0 && status.st_nlink) {
        unlink(file->path);
        *strrchr(file->path, '/') = '\0';
        if (strcmp(file->path, "/tmp") != 0)
            rmdir(file->path);
    }
    output_close(file);
}
