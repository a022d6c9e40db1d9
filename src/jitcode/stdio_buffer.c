#include "jitcode/stdio_buffer.h"

#include <stdio.h>

enum {
    MOST_STREAMS = 256,
    LARGEST_BUFFER = 4 << 20,
    // Offsets in struct _IO_FILE, which old programs' macros have made part of glibc's ABI.
    FIELD_WRITE_BASE = 32,
    FIELD_CHAIN = 104,
    STREAM_SIZE = 116,
};

struct stream {
    uint64_t start, end, next;
    uint32_t fd;
};

static bool read_stream(const struct target *target, uint64_t address, struct stream *stream)
{
    AUTO_BUFFER bytes = {0};
    target_read_memory(target, address, STREAM_SIZE, &bytes);
    struct cursor cursor = cursor_over(buffer_span(&bytes));
    cursor_seek(&cursor, FIELD_WRITE_BASE);
    stream->start = cursor_u64(&cursor);
    stream->end = cursor_u64(&cursor);
    cursor_seek(&cursor, FIELD_CHAIN);
    stream->next = cursor_u64(&cursor);
    stream->fd = cursor_u32(&cursor);
    return !cursor.failed;
}

static bool writes_to(const struct target *target, const struct stream *stream,
                      const struct growing_file *file, struct stat *status)
{
    char name[24];
    snprintf(name, sizeof name, "fd/%u", stream->fd);
    return fstatat(target_directory(target), name, status, 0) == 0 && growing_file_is(file, status);
}

static uint64_t find_stream(const struct target *target, uint64_t stream_list,
                            const struct growing_file *file)
{
    AUTO_BUFFER head = {0};
    target_read_memory(target, stream_list, sizeof(uint64_t), &head);
    struct cursor cursor = cursor_over(buffer_span(&head));
    uint64_t address = cursor_u64(&cursor);
    struct stream stream;
    struct stat status;
    for (int count = 0; count < MOST_STREAMS && read_stream(target, address, &stream); count++) {
        if (writes_to(target, &stream, file, &status))
            return address;
        address = stream.next;
    }
    return 0;
}

void stdio_buffer_update(struct stdio_buffer *copy, const struct target *target,
                         uint64_t stream_list, const struct growing_file *file)
{
    if (!copy->stream)
        copy->stream = find_stream(target, stream_list, file);
    struct stream before, after;
    struct stat status;
    struct buffer bytes = {0};
    // The process runs on, so the copy counts only if neither the buffer nor the file moved.
    if (copy->stream && read_stream(target, copy->stream, &before) &&
        before.end - before.start <= LARGEST_BUFFER &&
        target_read_memory(target, before.start, before.end - before.start, &bytes) &&
        read_stream(target, copy->stream, &after) && after.end == before.end &&
        writes_to(target, &after, file, &status) && (uint64_t)status.st_size == file->size) {
        buffer_deinit(&copy->bytes);
        copy->bytes = bytes;
        copy->file_offset = file->size;
    } else {
        buffer_deinit(&bytes);
    }
}
