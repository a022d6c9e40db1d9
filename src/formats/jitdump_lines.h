// The entries of a jitdump's debug record, with the faults of real writers put right.
#pragma once

#include "base/buffer.h"
#include "formats/jitdump.h"

// V8 and LLVM add this to every address, to suit a bug that perf had until 2020.
enum { JITDUMP_LINE_SHIFT = 0x40 };

struct source_line {
    uint64_t address;
    uint32_t line; // 0 for code that has none
    uint32_t column;
    struct span file;
    bool file_is_damaged; // its first bytes are junk
};

typedef VEC(struct source_line) jitdump_line_list;

// One record cannot always show whether it is shifted, so a file's records vote.
struct shift_votes {
    uint64_t shifted, plain;
};

struct jitdump_line_quirks {
    bool is_shifted, is_cut_short, has_damaged_file, has_repeat_mark, has_late_files;
};

void jitdump_lines_vote(const struct jitdump_debug_info *info, struct shift_votes *votes);
// Replaces `lines` with the record's entries, in its order and with true addresses.
struct jitdump_line_quirks jitdump_lines_read(const struct jitdump_header *header,
                                              const struct jitdump_debug_info *info,
                                              const struct jitdump_load *load,
                                              const struct shift_votes *votes,
                                              jitdump_line_list *lines);
// Replaces `path` with the entry's. `own_file`, from the function's name, mends a damaged one.
void source_line_file(const struct source_line *entry, struct span own_file, struct buffer *path);
