// The exports that are gzipped use zlib through this header.
#pragma once

#include "base/buffer.h"

// Appends `bytes` as one gzip member. A failure counts as running out of memory.
void gzip_append(struct buffer *output, struct span bytes, int level);
