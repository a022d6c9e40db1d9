// This sets a case up in a pipeline as a process: its mappings, its announced code and its memory.
#pragma once

#include "case.h"
#include "pipeline/pipeline.h"

enum { CASE_PID = 1 };

struct saved_range {
    uint64_t start;
    const struct piece *furthest; // of the pieces that start here or before, the last to end
};

struct case_process {
    const struct replay_case *saved;
    struct import_context context;
    struct remote_memory memory;
    VEC(struct saved_range) ranges; // in order
    struct map files;               // a descriptor plus 1, by the address of its module
};

// It must outlive the pipeline, and not be moved.
void case_process_init(struct case_process *process, const struct replay_case *saved,
                       struct pipeline *pipeline);
void case_process_deinit(struct case_process *process);
