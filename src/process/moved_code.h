// A program may copy its own code onto huge pages, and map those where the file was. That memory is
// anonymous, but the file still describes it.
#pragma once

#include "process/mappings.h"
#include "target/remote_memory.h"

// Gives the anonymous mapping at this address back to the binary beside it, if that is such a case.
void moved_code_reclaim(struct mappings *mappings, struct remote_memory *memory, uint64_t address);
