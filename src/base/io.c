#include "base/io.h"

#include "base/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void io_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

bool io_read_at(int fd, uint64_t offset, size_t size, struct buffer *contents)
{
    contents->count = 0;
    if (!vec_try_reserve(contents, size))
        return false;
    while (contents->count < size) {
        ssize_t got = pread(fd, contents->items + contents->count, size - contents->count,
                            (off_t)(offset + contents->count));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return false;
        contents->count += (size_t)MAX(got, 0);
    }
    return true;
}

bool io_read_file(const char *path, struct buffer *contents)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && io_read_all(fd, contents))
        return true;
    contents->count = 0;
    return false;
}

bool io_write_all(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = write(fd, bytes.data + done, bytes.size - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

struct span io_read_start(const char *path, char *storage, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(fd, storage, size));
    return (struct span){storage, (size_t)MAX(got, 0)};
}

long io_read_integer(const char *path, long fallback)
{
    char text[32];
    struct cursor cursor = cursor_over(io_read_start(path, text, sizeof text));
    bool negative = cursor_accept(&cursor, "-");
    long value = (long)cursor_decimal(&cursor);
    if (cursor.failed)
        return fallback;
    return negative ? -value : value;
}

int io_reopen_regular(int path_fd)
{
    AUTO_CLOSE int fd = path_fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

// For kernels without openat2: follows no symlink at all, which is stricter and as safe.
static int open_step_by_step(int root_fd, const char *path, int flags)
{
    AUTO_CLOSE int directory = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    struct cursor steps = cursor_over(span_of(path));
    while (directory >= 0) {
        struct span step = cursor_until(&steps, '/');
        char name[NAME_MAX + 1];
        if (step.size >= sizeof name || span_is(step, "..")) {
            errno = step.size >= sizeof name ? ENAMETOOLONG : EXDEV;
            break;
        }
        snprintf(name, sizeof name, "%.*s", SPAN_ARGS(step));
        bool is_last = !cursor_left(&steps);
        int next = openat(directory, step.size ? name : ".",
                          (is_last ? flags : O_PATH | O_DIRECTORY) | O_NOFOLLOW | O_CLOEXEC);
        if (is_last)
            return next;
        io_close(&directory);
        directory = next;
    }
    return -1;
}

int io_open_in_root(int root_fd, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return open_step_by_step(root_fd, path, flags);
    return fd;
}

int io_open_regular_in_root(int root_fd, const char *path)
{
    return io_reopen_regular(io_open_in_root(root_fd, path, O_PATH));
}

void io_remove_regular(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
}

const char *io_temporary_directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

int io_open_temporary(void)
{
    AUTO_FREE char *path = memory_format("%s/jitscope-XXXXXX", io_temporary_directory());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

bool io_read_all(int fd, struct buffer *contents)
{
    contents->count = 0;
    while (vec_try_reserve(contents, contents->count + 4096)) {
        ssize_t got =
            read(fd, contents->items + contents->count, contents->capacity - contents->count);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            break;
        contents->count += (size_t)MAX(got, 0);
    }
    return false;
}

DIR *io_open_directory(int parent, const char *path)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (fd >= 0 && !directory) {
        io_close(&fd);
        memory_fail();
    }
    return directory;
}
