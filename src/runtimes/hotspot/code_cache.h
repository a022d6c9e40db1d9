// These functions find the blob of generated code around an address, as HotSpot itself does.
#pragma once

#include "runtimes/hotspot/structs.h"

enum { MOST_CODE_HEAPS = 8 };

struct code_heap {
    uint64_t start, end, segment_map;
    unsigned segment_bits;
};

struct code_cache {
    struct code_heap heaps[MOST_CODE_HEAPS];
    size_t heap_count;
    uint64_t name_of_methods; // once one has been read
};

struct code_blob {
    uint64_t block, header; // 0 for a stub that is a part of a blob
    uint64_t start, size;   // of its code
    uint64_t name;          // the address of a C string
    uint32_t frame_size;    // in bytes, with the return address; 0 if it has none of a fixed size

    uint64_t method; // 0 unless it is a compiled method, which the rest describe
    uint32_t compile_id;
    const char *tier;
};

// False until the JVM has set it up.
bool code_cache_init(struct code_cache *cache, struct hotspot *vm);
bool code_cache_holds(const struct code_cache *cache, uint64_t address);
// False if the block has been freed.
bool code_cache_read_block(struct code_cache *cache, struct hotspot *vm, uint64_t block,
                           struct code_blob *blob);
bool code_cache_find(struct code_cache *cache, struct hotspot *vm, uint64_t address,
                     struct code_blob *blob);
