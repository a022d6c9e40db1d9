// Replays a recording of perf's through the recorder's own pipeline.
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "stackwalk/details.h"

#include <stdint.h>

struct import_options {
    const char *input_path; // "-" for standard input
    const char *output_path;
    const char *root;     // where the recorded machine's files are, or NULL for here
    const char *kallsyms; // NULL for this machine's, if it has the same kernel
    VEC(const char *) jit_paths;
    struct detail_options details;
};

struct import_result {
    uint64_t sample_count, duration, file_size;
};

bool import_run(const struct import_options *options, struct import_result *result,
                struct error *error);
