// A recording that rotates writes a series of files, such as FILE.20260131T235959.123Z, each named
// for when it began.
#pragma once

#include "base/memory.h"

#include <stdint.h>

typedef VEC(char *) path_list;

void path_list_deinit(path_list *paths);
void path_list_add(path_list *paths, const char *path);
// Appends the paths that match a shell pattern, in order.
void path_list_add_matches(path_list *paths, const char *pattern);
// `wall_time` is in nanoseconds since 1970. The caller frees the result.
char *series_path(const char *base, uint64_t wall_time);
// Appends those that exist, oldest first.
void series_list(const char *base, path_list *paths);
// Removes all but the newest `kept`.
void series_trim(const char *base, size_t kept);
