// Reads a perf map or a jitdump as the recorder does, while it is being written.
#pragma once

#include "base/span.h"

// Writes `bytes` in a few pieces, polls after each, and then asks for every function announced.
void fuzz_follow(struct span bytes, bool is_map);
