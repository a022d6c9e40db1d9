#include "import/input_file.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// Returns the copy, or -1.
static int spool(int pipe_fd)
{
    AUTO_CLOSE int fd = io_open_temporary();
    char block[64 << 10];
    ssize_t size = 0;
    while (fd >= 0 && (size = TEMP_FAILURE_RETRY(read(pipe_fd, block, sizeof block))) > 0) {
        if (!io_write_all(fd, (struct span){block, (size_t)size}))
            return -1;
    }
    return size < 0 ? -1 : io_take(&fd);
}

bool input_file_init(struct input_file *file, const char *path, struct error *error)
{
    *file = (struct input_file){.is_piped = false};
    AUTO_CLOSE int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (fd < 0 || fstat(fd, &file->status) != 0)
        return error_set(error, "cannot read %s: %s.", path, strerror(errno));
    if (S_ISDIR(file->status.st_mode))
        return error_set(error,
                         "%s is a directory. If perf wrote it, join its parts with "
                         "`perf inject -i %s -o FILE`.",
                         path, path);
    if (isatty(fd))
        return error_set(error, "standard input is a terminal. Pipe `perf record -o -` into it.");
    file->is_piped = !S_ISREG(file->status.st_mode);
    AUTO_CLOSE int copy = file->is_piped ? spool(fd) : -1;
    if (file->is_piped && (copy < 0 || fstat(copy, &file->status) != 0))
        return error_set(error,
                         "cannot copy %s to a temporary file: %s. Set TMPDIR to a place with room.",
                         path, strerror(errno));
    size_t size = (size_t)file->status.st_size;
    const char *bytes =
        size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->is_piped ? copy : fd, 0) : "";
    if (bytes == MAP_FAILED)
        return error_set(error, "cannot map %s: %s.", path, strerror(errno));
    file->bytes = (struct span){bytes, size};
    return true;
}

void input_file_deinit(struct input_file *file)
{
    if (file->bytes.size)
        munmap((void *)file->bytes.data, file->bytes.size);
}
