// A growing file is one that another process appends to, and may at any time empty and write again.
#pragma once

#include "base/buffer.h"

#include <sys/stat.h>

// A place in a file, with enough to tell whether what came before it has been replaced.
struct file_position {
    dev_t device;
    ino_t inode;
    uint64_t offset;
    uint64_t preceding_hash;
};

struct growing_file {
    int fd;
    struct file_position position; // everything before it has been read
    uint32_t generation;           // how often the file was replaced

    // What the writer had buffered and will never write. It counts as the end of the file.
    struct buffer tail;

    // As of the last check:
    uint64_t size;
    struct timespec modified;
    uint64_t checked_at;
    // What is new was written between the first two times, and the last of it at about the third.
    uint64_t written_after, written_by, written_at;
};

// Takes over `fd`. Reading starts at `resume` if that is a place in this same file.
void growing_file_init(struct growing_file *file, int fd, const struct file_position *resume,
                       uint64_t absent_at);
void growing_file_deinit(struct growing_file *file);
// Whether the file has changed since the last check. If it was replaced, reading starts over.
bool growing_file_check(struct growing_file *file);
// Replaces `bytes` with up to `size` bytes from the position on, without moving it.
bool growing_file_peek(const struct growing_file *file, size_t size, struct buffer *bytes);
bool growing_file_read(const struct growing_file *file, uint64_t offset, size_t size,
                       struct buffer *bytes);
// Takes over `tail`. The file is not checked again afterwards.
void growing_file_complete(struct growing_file *file, struct buffer *tail);
void growing_file_advance(struct growing_file *file, uint64_t size);
bool growing_file_is(const struct growing_file *file, const struct stat *status);
