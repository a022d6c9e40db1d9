// An input file is a perf.data file as bytes. It may be far larger than memory, so it is mapped.
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <sys/stat.h>

struct input_file {
    struct span bytes;
    struct stat status;
    bool is_piped;
};

// What comes through a pipe goes to a temporary file first.
bool input_file_init(struct input_file *file, const char *path, struct error *error);
void input_file_deinit(struct input_file *file);
