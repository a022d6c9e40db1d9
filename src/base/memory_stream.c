#include "base/memory_stream.h"

// Leaving from inside stdio would leave the stream locked, so a failure waits for the close.
static ssize_t collect(void *context, const char *bytes, size_t size)
{
    struct buffer *written = context;
    if (!vec_try_reserve(written, written->count + size))
        return 0;
    buffer_append(written, bytes, size);
    return (ssize_t)size;
}

// It is on the heap, since exit() flushes even a stream whose writer ran out of memory.
struct memory_stream *memory_stream_open(void)
{
    struct memory_stream *stream = memory_zeroed(1, sizeof *stream);
    stream->file = fopencookie(&stream->written, "w", (cookie_io_functions_t){.write = collect});
    if (!stream->file) {
        free(stream);
        memory_fail();
    }
    return stream;
}

void memory_stream_close(struct memory_stream *stream, struct buffer *contents)
{
    bool has_failed = ferror(stream->file);
    has_failed |= fclose(stream->file) != 0;
    buffer_deinit(contents);
    *contents = stream->written;
    free(stream);
    if (has_failed)
        memory_fail();
}
