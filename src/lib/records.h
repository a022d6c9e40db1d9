// These functions append jitdump records and perf map lines to a buffer, as docs/jit-formats.md
// says to write them. A function here has its address and its code filled in.
#pragma once

#include "base/buffer.h"
#include "formats/jitdump.h"
#include "jitscope.h"
#include "lib/unwind_data.h"

struct record_stamp {
    uint64_t time, index;
    uint32_t pid;
};

void records_header(struct buffer *output, struct record_stamp stamp);
// Up to three records. The LOAD is there even if an error says that another was left out.
int records_function(struct buffer *output, struct record_stamp stamp,
                     const struct jitscope_function *function, struct unwind_scratch *scratch);
void records_move(struct buffer *output, struct record_stamp stamp, uint64_t from,
                  const struct jitscope_function *function);
void records_retire(struct buffer *output, struct record_stamp stamp, uint64_t address);
// False, having added nothing, if it is too large.
bool records_event(struct buffer *output, struct record_stamp stamp,
                   const struct jitdump_event *event);
void records_close(struct buffer *output, struct record_stamp stamp);
void records_map_line(struct buffer *output, const struct jitscope_function *function);
