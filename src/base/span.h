// A span is a borrowed run of bytes, which is often text and need not end with a NUL.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct span {
    const char *data;
    size_t size;
};

// For "%.*s".
#define SPAN_ARGS(span) (int)(span).size, (span).size ? (span).data : ""

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline bool span_same(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_same(span, span_of(text));
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    size_t size = strlen(prefix);
    return span.size >= size && span_same((struct span){span.data, size}, span_of(prefix));
}

// Takes `prefix` off the front, if it is there.
static inline bool span_take_prefix(struct span *span, const char *prefix)
{
    if (!span_starts_with(*span, prefix))
        return false;
    span->data += strlen(prefix);
    span->size -= strlen(prefix);
    return true;
}

static inline bool span_contains(struct span span, const char *text)
{
    return span.size && memmem(span.data, span.size, text, strlen(text));
}

static inline bool span_ends_with(struct span span, struct span suffix)
{
    return !suffix.size ||
           (span.size >= suffix.size &&
            span_same((struct span){span.data + span.size - suffix.size, suffix.size}, suffix));
}

static inline bool span_is_zeros(struct span span)
{
    return !span.size || (!span.data[0] && memcmp(span.data, span.data + 1, span.size - 1) == 0);
}

// What follows the last slash.
static inline struct span span_base_name(struct span path)
{
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    if (!slash)
        return path;
    return (struct span){slash + 1, (size_t)(path.data + path.size - slash - 1)};
}
