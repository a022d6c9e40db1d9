#include "jitcode/growing_file.h"

#include "base/clock.h"
#include "base/interner.h"
#include "base/io.h"

static uint64_t hash_before(int fd, uint64_t offset)
{
    AUTO_BUFFER bytes = {0};
    size_t size = MIN(offset, 256);
    io_read_at(fd, offset - size, size, &bytes);
    return hash_bytes(buffer_span(&bytes));
}

void growing_file_init(struct growing_file *file, int fd, const struct file_position *resume,
                       uint64_t absent_at)
{
    struct stat status = {0};
    fstat(fd, &status);
    *file = (struct growing_file){
        .fd = fd,
        .position = {.device = status.st_dev, .inode = status.st_ino},
        .checked_at = absent_at,
    };
    if (resume && resume->device == status.st_dev && resume->inode == status.st_ino)
        file->position = *resume;
}

void growing_file_deinit(struct growing_file *file)
{
    io_close(&file->fd);
    buffer_deinit(&file->tail);
}

bool growing_file_check(struct growing_file *file)
{
    uint64_t previous_check = file->checked_at;
    file->checked_at = clock_now();
    struct stat status;
    if (file->tail.count || fstat(file->fd, &status) != 0 ||
        ((uint64_t)status.st_size == file->size &&
         clock_from_timespec(status.st_mtim) == clock_from_timespec(file->modified)))
        return false;

    // The file's own time says when the last write happened, however late this check is.
    uint64_t modified = clock_convert(CLOCK_REALTIME, clock_from_timespec(status.st_mtim));
    file->written_after = previous_check;
    file->written_at = MIN(MAX(modified, previous_check), file->checked_at);
    file->written_by = MIN(file->written_at + clock_file_time_lag(), file->checked_at);
    file->size = (uint64_t)status.st_size;
    file->modified = status.st_mtim;

    struct file_position *position = &file->position;
    if (position->offset && hash_before(file->fd, position->offset) != position->preceding_hash) {
        position->offset = 0;
        file->generation++;
    }
    return true;
}

bool growing_file_read(const struct growing_file *file, uint64_t offset, size_t size,
                       struct buffer *bytes)
{
    uint64_t tail_start = file->size - file->tail.count;
    uint64_t end = MIN(offset + size, file->size);
    bytes->count = 0;
    if (offset < tail_start)
        io_read_at(file->fd, offset, MIN(end, tail_start) - offset, bytes);
    offset += bytes->count;
    if (offset >= tail_start && offset < end)
        buffer_append(bytes, file->tail.items + (offset - tail_start), end - offset);
    return bytes->count;
}

bool growing_file_peek(const struct growing_file *file, size_t size, struct buffer *bytes)
{
    return growing_file_read(file, file->position.offset, size, bytes);
}

void growing_file_complete(struct growing_file *file, struct buffer *tail)
{
    buffer_deinit(&file->tail);
    file->tail = *tail;
    file->size += tail->count;
    *tail = (struct buffer){0};
}

void growing_file_advance(struct growing_file *file, uint64_t size)
{
    if (!size)
        return;
    file->position.offset += size;
    file->position.preceding_hash = hash_before(file->fd, file->position.offset);
}

bool growing_file_is(const struct growing_file *file, const struct stat *status)
{
    return file->position.device == status->st_dev && file->position.inode == status->st_ino;
}
