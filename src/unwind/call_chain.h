// A call chain holds the 64-bit addresses that the kernel found by following frame pointers. These
// functions make a walk of one.
#pragma once

#include "unwind/walker.h"

// `at_limit` says that the kernel would have given no more.
void walk_call_chain(struct walk *walk, struct site_resolver *resolver, struct span chain,
                     bool at_limit);
// For the walk of a copy that has ended at a switch to another stack. If the chain of the same
// sample crosses at that very frame, and is whole from there on, this adds its outer frames.
void walk_on_along_chain(struct walk *walk, struct site_resolver *resolver,
                         const struct registers *registers, struct span copy, struct span chain);
