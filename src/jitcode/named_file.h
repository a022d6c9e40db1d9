// A named file is a jitdump or a perf map that the user gave with --jit.
#pragma once

#include "jitcode/jit_feed.h"

struct named_file {
    const char *path;
    uint32_t pid; // or 0 if nothing says whose it is
    bool is_dump, is_used;
};

typedef VEC(struct named_file) named_files;

// Opens it, and learns its kind and its pid. -1 if it cannot be read, and `*size` is otherwise that
// of the first bytes that it has so far.
int named_file_open(struct named_file *file, size_t *size);
// Adds the files that a live process has begun to write, and that are not yet in use.
void named_files_offer(named_files *files, struct jit_feed *feed);
void named_files_report_unused(const named_files *files, struct profile *profile);
