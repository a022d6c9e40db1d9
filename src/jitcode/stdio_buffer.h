// This function reads what a process has written to a file through glibc's stdio but not yet
// flushed.
//
// Node keeps the last few kilobytes of its jitdump there until it exits normally, and the last
// function that a program compiles is often its hottest.
#pragma once

#include "jitcode/growing_file.h"
#include "target/target.h"

struct stdio_buffer {
    uint64_t stream;      // the address of the FILE, once it has been found
    uint64_t file_offset; // where `bytes` belong
    struct buffer bytes;
};

// `stream_list` is the address of _IO_list_all in the process. If no consistent copy can be taken,
// the last one stays.
void stdio_buffer_update(struct stdio_buffer *copy, const struct target *target,
                         uint64_t stream_list, const struct growing_file *file);
