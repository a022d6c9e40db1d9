// A reader may tell of what its VM does, beyond what the kernel's samples show. Deoptimisations and
// pauses are seen through breakpoints on the VM's own functions. Allocations and waits for locks
// are sampled by the VM itself.
#pragma once

#include "base/span.h"
#include "unwind/vm_frame.h"

#include <stddef.h>

// What it means that a thread has entered a function.
enum probe {
    PROBE_DEOPTIMIZATION,
    PROBE_PAUSE_START,
    PROBE_PAUSE_KIND, // within a pause, where its start does not say what it is for
    PROBE_PAUSE_END,
    PROBE_COUNT,
};

// It is handled some milliseconds after it happened.
struct probe_hit {
    enum probe probe;
    uint64_t arguments[3];
    struct span stack; // the first few words
};

enum { NO_REASON = -1 };

// The spans last until the reader is next used.
struct vm_deoptimization {
    uint64_t address;                // in the instruction that gave up
    struct vm_frame frame;           // for check_code()
    int reason;                      // its place in the table of reasons
    const char *other_reason, *note; // constants, or NULL
    // Only where the code's own lines would not say this.
    struct span function, file; // the first as for parse_name(), and empty unless it was inlined
    uint32_t line;
};

// Lists of symbols hold the spellings of several versions, and end with NULL.
struct probe_reader {
    const char *const *functions[PROBE_COUNT]; // only PROBE_PAUSE_KIND may have none
    const char *const *reasons;                // an array of pointers to C strings
    void (*read_deoptimization)(void *vm, const struct probe_hit *hit,
                                struct vm_deoptimization *deoptimization);
    // A constant such as "young", or NULL if this hit does not say. "" means that it is no pause.
    const char *(*name_pause)(void *vm, const struct probe_hit *hit);
};

enum vm_event { VM_EVENT_ALLOCATION, VM_EVENT_LOCK_WAIT, VM_EVENT_COUNT };

// A bit for each.
typedef unsigned vm_event_set;

struct sampled_frame {
    uint32_t function, line;
};

struct vm_sample {
    enum vm_event event;
    uint64_t time, weight;
    uint32_t inner_tid;
    struct span object_class;           // of what was allocated, or of the lock
    const struct sampled_frame *frames; // innermost first
    size_t frame_count;
    bool is_truncated;
};

struct sample_sink {
    uint64_t until; // later samples are left for the next time
    // Returns a handle, which is never 0, and holds until forget_functions().
    uint32_t (*add_function)(struct sample_sink *sink, struct span name, struct span file);
    void (*add_sample)(struct sample_sink *sink, const struct vm_sample *sample);
};
