// This header reads the entries of a jitdump's debug record, and corrects the faults of real
// writers.
#pragma once

#include "base/buffer.h"
#include "formats/jitdump.h"
#include "formats/line_table.h"

// V8 and LLVM add this to every address, to suit a bug that perf had until 2020.
enum { JITDUMP_LINE_SHIFT = 0x40 };

// One record cannot always show whether it is shifted, so a file's records of each kind are
// counted.
struct shift_counts {
    uint64_t shifted, plain;
};

struct jitdump_line_quirks {
    bool is_shifted, is_cut_short, has_damaged_file, has_repeat_mark, has_late_files;
    bool has_bad_extension;
};

void jitdump_lines_count_shift(const struct jitdump_debug_info *info,
                               struct shift_counts *shift_counts);
// Replaces `table` with the record's entries, in its order and with true addresses.
struct jitdump_line_quirks jitdump_lines_read(const struct jitdump_header *header,
                                              const struct jitdump_debug_info *info,
                                              const struct jitdump_load *load,
                                              const struct shift_counts *shift_counts,
                                              struct line_table *table);
// Replaces `path` with the entry's. `own_file`, from the function's name, mends a damaged one.
void source_line_file(const struct source_line *entry, struct span own_file, struct buffer *path);
