// A stream gives the records of a perf.data file, decompressed and in order of time.
#pragma once

#include "formats/perf_data.h"

struct perf_stream {
    void (*handle)(struct perf_stream *stream, const struct perf_attribute *attribute,
                   struct event *event);
    // Results:
    uint64_t malformed_count;
    uint64_t lost_samples; // by perf's own account, which may repeat the kernel's
    bool ends_early;       // in damage, or in the middle of a record
};

void perf_stream_read(struct perf_stream *stream, struct perf_data *data);
