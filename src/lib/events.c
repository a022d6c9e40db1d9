// The part of the public API that reports deoptimisations and pauses.
#include "base/clock.h"
#include "lib/handle.h"
#include "lib/sized.h"

static struct span optional(const char *text)
{
    return span_of(text ? text : "");
}

int jitscope_deoptimized(struct jitscope *profiler, const struct jitscope_deoptimization *given)
{
    if (!profiler)
        return 0;
    struct jitscope_deoptimization own;
    int status = sized_copy(&own, sizeof own, given);
    if (status)
        return status;
    struct jitdump_event event = {
        .kind = JITDUMP_BLOCK_DEOPTIMIZATION,
        .time = clock_now(),
        .address = own.address,
        .text = optional(own.reason),
        .file = optional(own.file),
        .line = own.line,
    };
    bool is_valid = own.address && !own.reserved && !own.line == !event.file.size;
    return is_valid ? handle_write_event(profiler, event) : -EINVAL;
}

int jitscope_paused(struct jitscope *profiler, const struct jitscope_pause *given)
{
    if (!profiler)
        return 0;
    struct jitscope_pause own;
    int status = sized_copy(&own, sizeof own, given);
    if (status)
        return status;
    uint64_t now = clock_now(), end = own.end ? own.end : now;
    struct jitdump_event event = {
        .kind = JITDUMP_BLOCK_PAUSE,
        .time = own.start,
        .duration = end - own.start,
        .text = optional(own.kind),
        .file = span_of(""),
    };
    bool is_valid = own.start && own.start <= end && end <= now && event.text.size;
    return is_valid ? handle_write_event(profiler, event) : -EINVAL;
}
