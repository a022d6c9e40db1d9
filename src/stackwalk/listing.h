// These functions put a function's machine code into the profile, with the names of what it calls.
#pragma once

#include "arch/disassembly.h"
#include "profile/profile.h"

enum { LARGEST_LISTING = 16 << 20 };

struct target_namer {
    // Appends the name of the function at an address, and gives the offset into it. Addresses are
    // those of the listed code's row in the profile.
    bool (*find)(struct target_namer *namer, uint64_t address, struct buffer *name,
                 uint64_t *offset);
};

void listing_add(struct profile *profile, const struct arch *arch, uint32_t code, struct span bytes,
                 struct target_namer *namer);
void listing_add_problem(struct profile *profile, uint32_t code, const char *problem);
