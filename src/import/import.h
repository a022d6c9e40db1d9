// Importing feeds a recording of perf's through the recorder's own pipeline.
#pragma once

#include "base/error.h"
#include "import/options.h"

struct import_result {
    uint64_t sample_count, duration, file_size;
};

// If memory runs short, the output is left as it was, and control leaves by memory_fail().
bool import_run(const struct import_options *options, struct import_result *result,
                struct error *error);
