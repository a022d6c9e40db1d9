// These helpers for files finish short reads and writes. They fail with errno set.
#pragma once

#include "base/buffer.h"

#include <dirent.h>

#define AUTO_CLOSE CLEANUP(io_close)

// Takes a descriptor out of an AUTO_CLOSE variable.
static inline int io_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

// Closes *fd unless it is -1, and makes it -1. Leaves errno alone.
void io_close(int *fd);
// A file chooses its own size, so these two fail softly, with ENOMEM and a shortage counted.
// Replaces the buffer's contents with up to `size` bytes from `offset`: fewer at the file's end.
bool io_read_at(int fd, uint64_t offset, size_t size, struct buffer *contents);
// Replaces the buffer's contents with a whole file, which may be a pipe or in /proc.
bool io_read_file(const char *path, struct buffer *contents);
// Reads the start of a small file, without allocating. The result is empty if that fails.
struct span io_read_start(const char *path, char *storage, size_t size);
bool io_write_all(int fd, struct span bytes);
// The integer that a file such as a sysctl holds, or `fallback`.
long io_read_integer(const char *path, long fallback);
// Opens for reading what an O_PATH descriptor names, if it is a regular file. Looking first means
// that a FIFO or a device that someone planted is never opened. Closes `path_fd`.
int io_reopen_regular(int path_fd);
// Opens a path as a process whose root directory is `root_fd` would, so that no symlink or ".."
// leads out of it. `flags` are those of open().
int io_open_in_root(int root_fd, const char *path, int flags);
int io_open_regular_in_root(int root_fd, const char *path);
// Leaves a link, a device or a pipe where it is.
void io_remove_regular(const char *path);
// Where temporary files go.
const char *io_temporary_directory(void);
// A new file there that has no name.
int io_open_temporary(void);
// Replaces the buffer's contents with all that is left to read.
bool io_read_all(int fd, struct buffer *contents);
// As opendir(), for a path from `parent`.
DIR *io_open_directory(int parent, const char *path);
