// This export writes pprof's gzipped profile.proto.
#pragma once

#include "base/buffer.h"
#include "views/selection.h"

// A store keeps a series for each distinct set of labels, so it gets none that name a thread.
enum pprof_labels { PPROF_LABEL_THREADS, PPROF_LABEL_PROGRAMS };

void pprof_append(struct buffer *output, const struct selection *selection,
                  enum pprof_labels labels);
