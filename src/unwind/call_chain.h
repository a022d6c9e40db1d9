// A call chain holds the 64-bit addresses that the kernel found by following frame pointers. These
// functions make a walk of one.
#pragma once

#include "arch/common/instruction.h"
#include "unwind/walker.h"

// A chain lacks the caller of a function that has its return address only in the link register.
struct sampled_link {
    uint64_t value; // 0 if it was not sampled
    uint8_t number;
};

#define NO_LINK ((struct sampled_link){0, NO_REGISTER})

// `at_limit` says that the kernel would have given no more.
void walk_call_chain(struct walk *walk, struct site_resolver *resolver, struct span chain,
                     bool at_limit, struct sampled_link link);
// For the walk of a copy that has ended at a switch to another stack. If the chain of the same
// sample crosses at that very frame, and is whole from there on, this adds its outer frames.
void walk_on_along_chain(struct walk *walk, struct site_resolver *resolver,
                         const struct registers *registers, struct span copy, struct span chain);
