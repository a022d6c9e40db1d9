// Listing the kernel's symbols costs more than a second of sampling does. Where BPF is permitted,
// these functions ask the kernel about single addresses instead.
#pragma once

#include "base/buffer.h"

// All zeros is one that is not open.
struct kernel_lookup {
    bool is_open;
    int program_fd, answer_fd;
};

struct kernel_function {
    uint64_t start, size;
    struct span name, module; // the second is empty for the kernel's own code
};

// False if it cannot work here.
bool kernel_lookup_open(struct kernel_lookup *lookup);
void kernel_lookup_close(struct kernel_lookup *lookup);
// The result borrows from `storage`.
bool kernel_lookup_find(const struct kernel_lookup *lookup, uint64_t address,
                        struct buffer *storage, struct kernel_function *function);
