// This header lists the events that can be sampled, under perf's names.
#pragma once

#include "base/error.h"

#include <stdint.h>

// A type beside perf's, for what a VM samples itself. The config is an enum vm_event.
#define EVENT_TYPE_VM UINT32_MAX

struct event_kind {
    const char *name;
    uint32_t type;
    uint64_t config;
};

const struct event_kind *event_kind_find(const char *name, struct error *error);
// NULL for one that has no generic name.
const struct event_kind *event_kind_of(uint32_t type, uint64_t config);
// Whether it counts nanoseconds rather than occurrences.
bool event_kind_is_clock(const struct event_kind *kind);
// "nanoseconds", "bytes" or "count".
const char *event_kind_unit(const struct event_kind *kind);
// Whether its samples are taken by an interrupt, after the instruction that caused them. A timer
// accepts a request to be precise, and ignores it.
bool event_skids(uint32_t type, uint64_t config, bool is_precise);
