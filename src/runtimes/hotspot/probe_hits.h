// These functions say what it means that a thread of HotSpot's has reached a breakpoint.
#pragma once

#include "runtimes/common/events.h"
#include "runtimes/hotspot/jvm.h"

// It handles every uncommon trap, which is what -Xlog:deoptimization lists.
#define TRAP_FUNCTIONS                                                                             \
    "_ZN14Deoptimization13uncommon_trapEP10JavaThreadii",                                          \
        "_ZN14Deoptimization13uncommon_trapEP10JavaThreadi"
#define TRAP_REASONS "_ZN14Deoptimization17_trap_reason_nameE"
// These two time a collection for jstat.
#define COLLECTION_START "_ZN19TraceCollectorStatsC1EP17CollectorCounters"
#define COLLECTION_END "_ZN19TraceCollectorStatsD1Ev"

// All zeros is ready for use.
struct collectors {
    struct map kinds;        // by the address of a collector's counters
    bool times_whole_cycles; // so what it times are no pauses
};

void probe_hits_read_trap(const struct probe_hit *hit, struct vm_deoptimization *deoptimization);
const char *probe_hits_name_collection(struct collectors *collectors, struct jvm *jvm,
                                       const struct probe_hit *hit);
