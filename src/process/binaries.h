// This is the set of all binaries. It finds out what a mapping holds, and opens its file unless
// another process has mapped the same one.
#pragma once

#include "process/binary.h"

struct binaries {
    struct profile *profile;
    const char *debug_directory;
    VEC(struct binary *) all;
    struct interner keys;
    struct map by_key; // a binary, or a mark for a file that is none
};

// What a mapping turned out to hold.
struct mapped_file {
    struct binary *binary; // NULL for memory that only a JIT can explain
    int dump_fd;           // unless -1, the mapping is a jitdump's marker; the caller's to close
};

void binaries_deinit(struct binaries *binaries);
// `process_serial` tells one process's files from another's where the kernel gives no build id.
// At `time`, the file is known to have been mapped.
struct mapped_file binaries_identify(struct binaries *binaries, const struct target *target,
                                     uint32_t process_serial, const struct event_mapping *mapping,
                                     uint64_t time);
// Moves to a new profile, which `binaries->profile` already is. Those that are not in use are
// destroyed, so no site may be left.
void binaries_start_over(struct binaries *binaries, const struct profile *old,
                         struct bpf_store *store);
// Whether a mapping with this path is memory that processes share, and not a real file.
bool binaries_is_shared_memory(struct span path);
