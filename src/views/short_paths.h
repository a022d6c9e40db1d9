// These functions find how much of a source file's path a reader needs.
#pragma once

#include "runtimes/table.h"

// What follows the last folder in which one of the runtimes installs packages. Empty for none.
struct span path_in_package(runtime_set runtimes, struct span path);
// Maps each source file's string to the size of the end of its path that tells it from the others.
void short_paths_measure(struct map *sizes, const struct profile *profile, runtime_set runtimes);
