// These functions keep what .NET's events say about each compilation of a method. The events are
// stored as they come, and are taken apart only for code that is sampled.
#pragma once

#include "runtimes/dotnet/assemblies.h"
#include "runtimes/dotnet/nettrace.h"

// Its parts are ranges of the stored payloads.
struct compilation {
    uint64_t method, time;
    struct vm_code code;
    uint32_t event, event_size;
    uint32_t map, map_size; // from offsets in its machine code to those in its IL
};

// Set `assemblies.files` and zero the rest.
struct methods {
    struct assemblies assemblies;
    VEC(struct compilation) all;
    struct buffer payloads;
    struct map numbers_by_start, numbers_by_method; // of the latest, from 1
    struct buffer rundown_map;                      // which comes ahead of its method
    bool is_in_rundown, is_full;

    // What the last description points into.
    struct buffer name;
    struct line_table lines;
};

void methods_deinit(struct methods *methods);
// A nettrace_visitor. A compilation from a rundown has a time of 0.
void methods_take_event(void *context, const struct nettrace_event *event);
void methods_describe(struct methods *methods, size_t index, bool name_only,
                      struct jit_description *description);
