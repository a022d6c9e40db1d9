// A memory stream is a FILE that collects what is written to it. It stands in for open_memstream(),
// which drops text without reporting an error when memory runs out.
#pragma once

#include "base/buffer.h"

#include <stdio.h>

struct memory_stream {
    FILE *file;
    struct buffer written;
};

NEVER_NULL struct memory_stream *memory_stream_open(void);
// Frees the stream, and replaces `contents` with all that was written.
void memory_stream_close(struct memory_stream *stream, struct buffer *contents);
