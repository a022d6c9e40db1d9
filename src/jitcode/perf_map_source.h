// This source follows a perf map as it grows.
#pragma once

#include "jitcode/jit_source.h"

extern const struct jit_source_kind perf_map_source_kind;

// Takes over `fd`. `absent_at` is the last time that the file is known not to have existed.
struct jit_source *perf_map_source_create(int fd, const char *path,
                                          const struct file_position *resume, uint64_t absent_at);
// Where the lines that may have been written at `time` or later begin.
struct file_position perf_map_source_position_at(const struct jit_source *source, uint64_t time);
