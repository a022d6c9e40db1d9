#include "profile/writer.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

// A large chunk comes from a busy recorder, whose time matters more than the last tenth of its
// size.
enum { COMPRESSION_LEVEL = 9, LARGE_CHUNK = 32 << 10, LARGE_CHUNK_LEVEL = 1 };

static bool write_failed(const struct profile_writer *writer, struct error *error)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return error_set(error, "cannot write %s: %s. %s", writer->path, strerror(errno),
                     is_full ? "Free some space, or choose another place with -o."
                             : "Choose another place with -o.");
}

static bool append(struct profile_writer *writer, const struct buffer *bytes, struct error *error)
{
    if (!io_write_all(writer->fd, buffer_span(bytes)))
        return write_failed(writer, error);
    writer->size += bytes->count;
    return true;
}

bool profile_writer_open(struct profile_writer *writer, const char *path, struct error *error)
{
    *writer = (struct profile_writer){.fd = -1, .path = path};
    AUTO_FREE char *previous = memory_format("%s.old", path);
    AUTO_BUFFER header = {0};
    buffer_append(&header, FILE_MAGIC, strlen(FILE_MAGIC));
    buffer_u32(&header, FILE_VERSION);
    buffer_u32(&header, file_checksum(buffer_span(&header)));

    struct stat status;
    // Something like /dev/null or a pipe is written to as it is.
    bool is_stream = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    bool is_descriptor = span_starts_with(span_of(path), "/dev/std") ||
                         span_starts_with(span_of(path), "/dev/fd/") ||
                         span_starts_with(span_of(path), "/proc/self/fd/");
    int flags = is_stream || is_descriptor ? O_TRUNC : O_CREAT | O_EXCL;
    if (flags & O_CREAT) {
        writer->kept_previous = rename(path, previous) == 0;
        if (!writer->kept_previous && errno != ENOENT && lstat(path, &status) == 0)
            return error_set(error,
                             "cannot keep the existing %s as %s.old: %s. Choose another "
                             "place with -o.",
                             path, path, strerror(errno));
    }
    // A profile shows code and addresses of its target, so it is private, like a core dump.
    writer->fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
    writer->created = writer->fd >= 0 && (flags & O_CREAT);
    if (writer->fd >= 0 ? append(writer, &header, error) : write_failed(writer, error))
        return true;
    profile_writer_abandon(writer);
    return false;
}

static void append_sized(struct buffer *output, struct span bytes)
{
    buffer_uleb(output, bytes.size);
    buffer_append(output, bytes.data, bytes.size);
}

static void encode_columns(const struct profile *profile, unsigned id, size_t first,
                           struct buffer *body)
{
    const struct table_schema *schema = table_schema(id);
    struct table_rows rows = table_rows(profile, id);
    AUTO_BUFFER values = {0};
    for (size_t index = 0; index < schema->column_count; index++) {
        const struct column *column = &schema->columns[index];
        uint64_t previous = 0;
        values.count = 0;
        for (size_t row = first; row < rows.count; row++) {
            uint64_t value = column_get(column, rows.items + row * schema->row_size);
            if (column->as_differences)
                buffer_sleb(&values, (int64_t)(value - previous));
            else
                buffer_uleb(&values, value);
            previous = value;
        }
        append_sized(body, buffer_span(&values));
    }
}

// A log holds only the rows that are not yet in the file.
static size_t first_new_row(const struct profile_writer *writer, unsigned id)
{
    return table_schema(id)->is_log ? 1 : MAX(writer->written[id], 1);
}

static void encode_table(const struct profile_writer *writer, const struct profile *profile,
                         unsigned id, struct buffer *chunk)
{
    size_t first = first_new_row(writer, id), count = table_row_count(profile, id);
    if (first == count)
        return;

    AUTO_BUFFER body = {0};
    buffer_uleb(&body, MAX(writer->written[id], 1));
    buffer_uleb(&body, count - first);
    if (id == TABLE_STRINGS) {
        for (size_t string = first; string < count; string++)
            append_sized(&body, profile_text(profile, (string_id)string));
    } else {
        encode_columns(profile, id, first, &body);
    }
    buffer_uleb(chunk, id);
    append_sized(chunk, buffer_span(&body));
}

static void mark_written(struct profile_writer *writer, struct profile *profile)
{
    for (unsigned id = TABLE_STRINGS; id < TABLE_LIMIT; id++) {
        size_t added = table_row_count(profile, id) - first_new_row(writer, id);
        writer->written[id] = MAX(writer->written[id], 1) + added;
        if (table_schema(id)->is_log)
            table_resize(profile, id, 1);
    }
}

static void rewind_to_change(size_t *written, uint32_t *first_changed)
{
    if (*first_changed)
        *written = MIN(*written, *first_changed);
    *first_changed = 0;
}

bool profile_writer_flush(struct profile_writer *writer, struct profile *profile,
                          struct error *error)
{
    rewind_to_change(&writer->written[TABLE_THREADS], &profile->first_changed_thread);
    rewind_to_change(&writer->written[TABLE_PROCESSES], &profile->first_changed_process);
    AUTO_BUFFER content = {0};
    for (unsigned id = TABLE_STRINGS; id < TABLE_LIMIT; id++)
        encode_table(writer, profile, id, &content);
    if (content.count > LARGEST_CHUNK)
        return error_set(error, "one second of the profile is larger than the format allows. "
                                "Lower the frequency with -F.");

    if (!content.count)
        return true;
    if (!writer->compressor && !(writer->compressor = ZSTD_createCCtx()))
        memory_fail();
    AUTO_BUFFER packed = {0};
    vec_reserve(&packed, ZSTD_compressBound(content.count));
    packed.count = ZSTD_compressCCtx(
        writer->compressor, packed.items, packed.capacity, content.items, content.count,
        content.count < LARGE_CHUNK ? COMPRESSION_LEVEL : LARGE_CHUNK_LEVEL);
    if (ZSTD_getErrorCode(packed.count) == ZSTD_error_memory_allocation)
        memory_fail();
    if (ZSTD_isError(packed.count))
        return error_set(error, "cannot compress the profile: %s", ZSTD_getErrorName(packed.count));

    AUTO_BUFFER chunk = {0};
    buffer_u32(&chunk, (uint32_t)packed.count);
    buffer_u32(&chunk, (uint32_t)content.count);
    buffer_u32(&chunk, file_checksum(buffer_span(&packed)));
    buffer_u32(&chunk, file_checksum(buffer_span(&chunk)));
    buffer_append(&chunk, packed.items, packed.count);
    mark_written(writer, profile);
    return append(writer, &chunk, error);
}

bool profile_writer_close(struct profile_writer *writer, struct error *error)
{
    ZSTD_freeCCtx(writer->compressor);
    writer->compressor = NULL;
    bool closed = writer->fd < 0 || close(writer->fd) == 0 || write_failed(writer, error);
    writer->fd = -1;
    return closed;
}

void profile_writer_abandon(struct profile_writer *writer)
{
    struct error ignored;
    profile_writer_close(writer, &ignored);
    char previous[PATH_MAX]; // running out of memory is one reason to be here
    snprintf(previous, sizeof previous, "%s.old", writer->path);
    if (writer->created)
        unlink(writer->path);
    if (writer->kept_previous)
        rename(previous, writer->path);
}
