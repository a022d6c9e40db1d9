// These functions encode the few kinds of protobuf field that pprof has.
#pragma once

#include "base/buffer.h"

enum { WIRE_VARINT = 0, WIRE_SIZED = 2 };

static inline void protobuf_number(struct buffer *message, unsigned field, uint64_t value)
{
    if (!value)
        return; // the default
    buffer_uleb(message, field << 3 | WIRE_VARINT);
    buffer_uleb(message, value);
}

static inline void protobuf_bytes(struct buffer *message, unsigned field, struct span bytes)
{
    buffer_uleb(message, field << 3 | WIRE_SIZED);
    buffer_uleb(message, bytes.size);
    buffer_append(message, bytes.data, bytes.size);
}

// Appends a message or a packed list, and empties it for its next use.
static inline void protobuf_move(struct buffer *message, unsigned field, struct buffer *inner)
{
    protobuf_bytes(message, field, buffer_span(inner));
    inner->count = 0;
}
