// These functions read the source lines of .NET methods from a portable PDB, and find one that is
// embedded in an assembly.
#pragma once

#include "base/buffer.h"

// It holds from this offset in the method's IL up to the next point's.
struct sequence_point {
    uint32_t offset, line, document;
};

typedef VEC(struct sequence_point) sequence_points;

// The spans point into the file's bytes.
struct portable_pdb {
    struct span id; // its first 16 bytes are the GUID that its assembly has for it
    struct span blobs, documents, methods;
    size_t blob_index_size, document_size, document_index_size;
};

bool portable_pdb_init(struct portable_pdb *pdb, struct span bytes);
// Appends the points that have a line, in order. `token` is the method's.
void portable_pdb_read_points(const struct portable_pdb *pdb, uint32_t token,
                              sequence_points *points);
void portable_pdb_append_path(const struct portable_pdb *pdb, uint32_t document,
                              struct buffer *path);
// Replaces `bytes` with the PDB that is compressed inside an assembly. False if there is none.
bool portable_pdb_extract(struct span assembly, struct buffer *bytes);
