#include "exports/compression.h"

#include <libdeflate.h>

void gzip_append(struct buffer *output, struct span bytes, int level)
{
    size_t room = libdeflate_gzip_compress_bound(NULL, bytes.size);
    vec_reserve(output, output->count + room);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        memory_fail();
    output->count += libdeflate_gzip_compress(compressor, bytes.size ? bytes.data : "", bytes.size,
                                              output->items + output->count, room);
    libdeflate_free_compressor(compressor);
}
