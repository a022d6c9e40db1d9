// A replay case holds all that unwinding and naming one sample needed, and the frames that it
// should give. It is a list of pieces, a line of text each; docs/replay.md describes them.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum piece_kind {
    PIECE_COMMENT,
    PIECE_ARCH,
    PIECE_FRAME, // expected, the innermost first
    PIECE_END,   // likewise
    PIECE_REGISTERS,
    PIECE_STACK,
    PIECE_MAPPING, // executable memory that holds no file
    PIECE_MEMORY,
    // Each of these three owns the pieces of the remaining kinds that follow it.
    PIECE_MODULE,
    PIECE_DUMP_FUNCTION,
    PIECE_MAP_FUNCTION,
    PIECE_SYMBOL,
    PIECE_EXPORT,
    PIECE_TIER,
    PIECE_CODE,
    PIECE_EH_FRAME,
    PIECE_KIND_COUNT,
    PIECE_FIRST_OWNED = PIECE_SYMBOL,
};

enum { LARGEST_PIECE = 1 << 20 };

// A kind has as many of the numbers as it needs, from the first on.
struct piece {
    enum piece_kind kind;
    uint64_t address, size, bias, entry;
    struct buffer bytes; // text or data
};

// All zeros is an empty one.
struct replay_case {
    VEC(struct piece) pieces;
};

void case_deinit(struct replay_case *saved);
// Copies `bytes`.
void case_add(struct replay_case *saved, struct piece piece, struct span bytes);
// The bytes of the first piece of a kind, which are empty if there is none.
struct span case_find(const struct replay_case *saved, enum piece_kind kind);
// The end of the pieces that belong to `owner`, which begin straight after it.
const struct piece *case_end_of_owned(const struct replay_case *saved, const struct piece *owner);

bool case_parse(struct replay_case *saved, struct span text, struct error *error);
void case_format(const struct replay_case *saved, struct buffer *text);
