#include "exports/compression.h"

#define ZLIB_CONST
#include <zlib.h>

enum { WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8, STEP = 1 << 20 };

void gzip_append(struct buffer *output, struct span bytes, int level)
{
    z_stream stream = {.next_in = (const Bytef *)bytes.data};
    int status = deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    while (status == Z_OK && vec_try_reserve(output, output->count + STEP)) {
        size_t left = bytes.size - stream.total_in;
        stream.avail_in = (uInt)MIN(left, STEP);
        stream.next_out = (Bytef *)output->items + output->count;
        stream.avail_out = STEP;
        status = deflate(&stream, left <= STEP ? Z_FINISH : Z_NO_FLUSH);
        output->count += STEP - stream.avail_out;
    }
    deflateEnd(&stream);
    if (status != Z_STREAM_END)
        memory_fail();
}
