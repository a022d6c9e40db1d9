// This is the set of a VM's scripts that have been sampled. Each is read from the heap once.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/node/script.h"

// Set the first two and zero the rest.
struct scripts {
    struct v8_heap *heap;
    struct vm_files *files;
    struct map known;    // which owns them
    struct map by_place; // in the heap
    size_t size;         // roughly, in bytes

    size_t unmapped_count; // those whose source map cannot be used
    struct buffer first_unmapped;
    const char *first_map_problem;
};

// Forgets them all, and their problems. It can be used again afterwards.
void scripts_clear(struct scripts *scripts);
// Forgets them all if they have grown too many. No script may be in use.
void scripts_limit_size(struct scripts *scripts);
// NULL if the pointer is not to a Script.
const struct script *scripts_find(struct scripts *scripts, uint64_t pointer);
uint32_t scripts_read_id(struct scripts *scripts, uint64_t pointer);
// As script_place_of(), and it tells the recorder what a source map holds of that file.
struct source_place scripts_place_of(struct scripts *scripts, const struct script *script,
                                     uint32_t position);
void scripts_report_problems(const struct scripts *scripts, struct profile *profile);
