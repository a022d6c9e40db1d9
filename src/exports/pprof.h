// This export writes pprof's gzipped profile.proto.
#pragma once

#include "base/buffer.h"
#include "views/selection.h"

// Some of a selection's traces, for a store of profiles. A store keeps a series for each distinct
// set of labels, so it gets none that name a thread.
struct pprof_part {
    const struct trace *traces;
    size_t count;
    uint64_t wall_time;
};

void pprof_append(struct buffer *output, const struct selection *selection);
// The part is not compressed, since that is the size which a store limits.
void pprof_append_part(struct buffer *output, const struct selection *selection,
                       const struct pprof_part *part);
