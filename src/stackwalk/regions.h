// These functions divide code that nothing announced into regions, so that a report can say where
// in it the time went. A region is the code around some sampled addresses that nearby jumps hold
// together. That is usually one function, less what comes before its first sample or loop.
#pragma once

#include "stackwalk/process_sites.h"

struct region {
    uint64_t start, end;
    uint32_t code; // its row in the profile
};

typedef VEC(struct region) region_list;

// Where the instruction begins that ran at a site, or called from there. 0 if the kept pages no
// longer hold the code of `snapshot`.
uint64_t regions_instruction_at(const struct process_sites *sites, const struct site *site,
                                const struct code_snapshot *snapshot);
// Fills `regions` in order, and adds each to the profile with its machine code. They get the
// function and the tier of the code `model`, or with 0 are named by their addresses.
void regions_find(struct profile *profile, struct process_sites *sites, address_list *instructions,
                  uint32_t model, region_list *regions);
// NULL if there is none.
const struct region *regions_at(const region_list *regions, uint64_t address);
