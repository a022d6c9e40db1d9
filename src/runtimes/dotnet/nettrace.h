// This parser takes the events out of a stream in the nettrace format, as it arrives. The stream is
// a row of objects, most of them blocks of events or of the metadata that says what kind each is.
#pragma once

#include "base/cursor.h"
#include "base/map.h"

struct nettrace_event {
    uint32_t id;
    bool is_from_rundown; // whose provider has ids of its own
    uint64_t time;
    struct span payload;
};

typedef void nettrace_visitor(void *context, const struct nettrace_event *event);

// All zeros is ready for use.
struct nettrace {
    uint64_t offset; // of the first byte that has not been taken
    struct map kinds;
    bool has_ended; // as it should, or at something that is not nettrace
};

void nettrace_deinit(struct nettrace *stream);
// Takes the whole objects at the start of `bytes`, and returns their size.
size_t nettrace_take(struct nettrace *stream, struct span bytes, nettrace_visitor *visit,
                     void *context);
// UTF-16 up to a zero, which is consumed but not returned.
struct span nettrace_take_text(struct cursor *payload);
