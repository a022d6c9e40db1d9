// These functions write deoptimisations and pauses as the Firefox Profiler's markers.
#pragma once

#include "views/json.h"
#include "views/selection.h"

// One of the two is NULL.
struct firefox_marker {
    uint64_t time;
    uint32_t thread;
    const struct profile_deoptimization *deoptimization;
    const struct profile_pause *pause;
};

struct firefox_markers {
    const struct selection *selection;
    VEC(struct firefox_marker) all; // by thread and time
};

// Only threads that have samples are written, so the others' markers go to one of those.
void firefox_markers_init(struct firefox_markers *markers, const struct selection *selection,
                          const struct profile_sample *samples, size_t sample_count);
void firefox_markers_deinit(struct firefox_markers *markers);
void firefox_markers_write(const struct firefox_markers *markers, struct json *json,
                           struct interner *strings, uint32_t thread);
void firefox_markers_write_schema(struct json *json);
