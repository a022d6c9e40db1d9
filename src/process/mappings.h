// The mappings are a process's executable memory, as of the event being handled.
#pragma once

#include "process/binary.h"

struct mapping {
    uint64_t start, end, file_offset;
    struct binary *binary; // NULL for memory that only a JIT can explain
    bool is_shared;        // such memory, with the processes that this one forks
};

struct mappings {
    VEC(struct mapping) sorted;
    uint32_t version; // changes with the contents
};

// Replaces whatever the range held.
void mappings_add(struct mappings *mappings, struct mapping added);
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
void mappings_copy(struct mappings *copy, const struct mappings *original);
void mappings_deinit(struct mappings *mappings);
// How far a mapping of a binary has moved that binary's addresses.
uint64_t mapping_bias(const struct mapping *mapping);
// The binary's own address for one in its mapping.
uint64_t mapping_file_address(const struct mapping *mapping, uint64_t address);
