// The hook directory is a temporary one. It holds the files that a set-up has runtimes read as they
// start.
#pragma once

#include "base/span.h"

#define HOOK_DIRECTORY_NAME ".jitscope-hooks-"

// All zeros is one that has not been made yet.
struct hook_directory {
    char path[40];
    int fd; // locked, which tells other recorders that it is in use
};

// Returns the directory's path, or NULL if the file could not be written.
const char *hook_directory_add(struct hook_directory *hooks, const char *name,
                               struct span contents);
// While a process still has the path in its environment, the directory is only emptied. Otherwise
// another user could make one of that name, and have the process's children run what it holds.
void hook_directory_remove(struct hook_directory *hooks, bool is_still_named);
// Whether a search path has such a directory in it.
bool hook_directory_is_in(const char *search_path);
