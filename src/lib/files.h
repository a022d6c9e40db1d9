// These functions create the dump and the map, and append to them so that they never hold part of a
// record.
#pragma once

#include "base/span.h"

#include <stdint.h>
#include <sys/types.h>

struct output_file {
    int fd;     // -1 if it is not open
    char *path; // owned; NULL for a map, and for a dump that lives in memory
    void *marker;
    bool is_shared; // a map may have other writers, so that its `size` means nothing
    uint64_t size;
    uint64_t size_limit; // RLIMIT_FSIZE, at which the kernel would kill the process
};

#define CLOSED_FILE ((struct output_file){.fd = -1})

// In a new directory under `parent`, or for the recorder alone if that is NULL.
int output_open_dump(struct output_file *file, const char *parent, struct span header);
int output_open_map(struct output_file *file, pid_t pid);
int output_append(struct output_file *file, struct span records);
// For a dump that only a recorder wants. `is_overdue` says that one should have found it by now.
bool output_is_abandoned(const struct output_file *file, bool is_overdue);
void output_close(struct output_file *file);
// For a dump that turned out not to be needed.
void output_remove_dump(struct output_file *file);
