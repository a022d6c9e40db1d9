// This header parses the jitdump format, as Linux's jitdump-specification.txt gives it and as
// runtimes write it. Parsed records point into the bytes that they came from.
#pragma once

#include "base/span.h"

#include <stdint.h>

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_RECORD_HEADER_SIZE = 16,
    JITDUMP_LARGEST_RECORD = 256 << 20,
    JITDUMP_LOOKAHEAD = 4096, // enough of what follows a record to judge where it ends
};

enum jitdump_status {
    JITDUMP_OK,
    JITDUMP_INCOMPLETE, // sound so far, but more bytes are needed
    JITDUMP_MALFORMED,
};

struct jitdump_header {
    bool has_odd_version, has_odd_flags; // the rest is read as if it had neither
    uint32_t version, size, machine, pid;
    uint64_t flags;
    bool swapped;
    bool may_misplace_files;
    bool times_are_cycles; // TSC values in place of CLOCK_MONOTONIC
};

enum jitdump_type {
    JITDUMP_LOAD = 0,
    JITDUMP_MOVE = 1,
    JITDUMP_DEBUG_INFO = 2,
    JITDUMP_CLOSE = 3,
    JITDUMP_UNWINDING_INFO = 4,
};

// libjitscope puts this after a debug record's entries, where perf takes no notice. Blocks follow,
// each a ULEB128 tag, a 32-bit size and that many bytes. See docs/jit-formats.md.
#define JITDUMP_EXTENSION_MARK "jitscope"
enum jitdump_block {
    JITDUMP_BLOCK_TIER = 1,
    JITDUMP_BLOCK_INLINES = 2,
    JITDUMP_BLOCK_REMARKS = 6,
    // A record that begins with one of these is a message, and belongs to no LOAD.
    JITDUMP_BLOCK_RETIRED = 3,
    JITDUMP_BLOCK_DEOPTIMIZATION = 4,
    JITDUMP_BLOCK_PAUSE = 5,
};

struct jitdump_event {
    enum jitdump_block kind; // 0 for a record that is no message
    uint32_t pid, tid;
    uint64_t time, duration, address;
    struct span text; // the reason, or the kind of pause
    struct span file;
    uint32_t line;
};

struct jitdump_load {
    uint32_t pid;
    uint64_t address, size, index;
    struct span name;
    struct span code; // empty where the writer left it out
};

struct jitdump_move {
    uint32_t pid;
    uint64_t from, to, size, index;
};

struct jitdump_debug_info {
    uint64_t address, entry_count;
    uint64_t first_address; // of the first entry
    bool has_wrong_size;    // the record's `size` is then the true one
    struct jitdump_event message;
    struct span entries;
};

struct jitdump_unwinding_info {
    uint64_t header_size, mapped_size;
    struct span data; // .eh_frame_hdr and .eh_frame, in either order
};

struct jitdump_record {
    uint32_t type; // may be one that a later revision adds
    uint32_t size; // if it is incomplete, the least that is needed
    uint64_t time;
    union {
        struct jitdump_load load;
        struct jitdump_move move;
        struct jitdump_debug_info debug_info;
        struct jitdump_unwinding_info unwinding_info;
    };
};

bool jitdump_has_magic(struct span start);
enum jitdump_status jitdump_parse_header(struct span bytes, struct jitdump_header *header);
// Parses the record at the start of `bytes`.
enum jitdump_status jitdump_parse_record(const struct jitdump_header *header, struct span bytes,
                                         struct jitdump_record *record);
// After damage: the first offset from 1 on at which a convincing record starts. If `*found` is
// false, it is the first offset that cannot be judged without more bytes.
size_t jitdump_resynchronise(const struct jitdump_header *header, struct span bytes, bool *found);
