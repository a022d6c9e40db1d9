// The writer appends a growing profile to its file, one self-checking chunk at a time, so that
// whatever happens to the writer, the chunks before it open.
#pragma once

#include "base/error.h"
#include "profile/schema.h"

struct profile_writer {
    int fd;
    const char *path;
    bool created;
    bool kept_previous; // as PATH.old
    uint64_t size;
    size_t written[TABLE_LIMIT];
    struct ZSTD_CCtx_s *compressor;
};

// A regular file that is already at `path` becomes PATH.old.
bool profile_writer_open(struct profile_writer *writer, const char *path, struct error *error);
// Writes what is new since the last call, and drops the logs, such as the samples, from
// memory. If memory runs out, nothing is written or dropped, and the call may be made again.
bool profile_writer_flush(struct profile_writer *writer, struct profile *profile,
                          struct error *error);
bool profile_writer_close(struct profile_writer *writer, struct error *error);
// Closes and removes the file, and puts the previous one back.
void profile_writer_abandon(struct profile_writer *writer);
