// This source reads the files that `perf inject --jit` makes, one for each function. They give
// names, code and unwind data. Their lines are left out, since perf shifts some runtimes'.
#pragma once

#include "formats/perf_record.h"
#include "jitcode/jit_source.h"

// The pid in the name of such a file, or 0 if it is none.
uint32_t injected_file_pid(struct span path);
struct jit_source *injected_source_create(int root_fd);
// False if the file is gone.
bool injected_source_add(struct jit_source *source, struct timeline *timeline,
                         const struct event_mapping *mapping, uint64_t time);
