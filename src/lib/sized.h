// This header takes in a caller's struct that starts with its own size, and may be older or newer
// than ours.
#pragma once

#include "base/memory.h"
#include "base/span.h"

#include <errno.h>

// Fields that the caller lacks become zero. It may have more only if it leaves them zero.
static inline int sized_copy(void *ours, size_t our_size, const void *theirs)
{
    size_t size = 0;
    if (theirs)
        memcpy(&size, theirs, sizeof size);
    if (size < sizeof size)
        return -EINVAL;
    if (size > our_size &&
        !span_is_zeros((struct span){(const char *)theirs + our_size, size - our_size}))
        return -E2BIG;
    if (size >= our_size) {
        memcpy(ours, theirs, our_size);
    } else {
        memset(ours, 0, our_size);
        memcpy(ours, theirs, size);
    }
    return 0;
}
