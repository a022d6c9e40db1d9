// These functions parse the records that the kernel writes to a perf ring into the pipeline's
// events. An event points into the bytes that it came from.
#pragma once

#include "arch/registers.h"

// Newer than the kernel headers that jitscope builds with.
#define PERF_RECORD_DEFERRED_CHAIN 22
#define PERF_CONTEXT_DEFERRED_CHAIN ((uint64_t)-640)

// The fields of perf_event_attr that decide how records are laid out.
struct perf_layout {
    uint64_t sample_type, register_mask;
    // The events that the BPF walker writes through have these ids, and a layout of their own.
    uint64_t first_walked_id, walked_id_count;
    // Only other recorders ask for these.
    uint64_t read_format, branch_sample_type;
    bool lacks_sample_id_all;
};

#define WALKED_SAMPLE_TYPE                                                                         \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW)

enum event_type {
    EVENT_OTHER,
    EVENT_SAMPLE,
    EVENT_WALK_HINT,      // the BPF walker lacks rows; a sample with a stack copy follows
    EVENT_DEFERRED_CHAIN, // the user part of earlier samples' call chains
    EVENT_MAPPING,        // executable memory
    EVENT_NAME,           // a thread was named
    EVENT_EXEC,
    EVENT_FORK, // a thread or a process
    EVENT_EXIT,
    EVENT_LOST,
    EVENT_THROTTLE,
    EVENT_SWITCH, // a thread came on or went off its CPU
};

// Call chains are arrays of 64-bit addresses, innermost first, without context markers.
struct event_sample {
    uint64_t id, ip, period;
    bool in_kernel;
    bool has_no_stack; // none was asked for
    struct span kernel_chain, user_chain;
    bool user_chain_is_deferred;
    uint64_t cookie;
    uint64_t link;              // the link register, where that alone was sampled
    struct registers registers; // none are known for a thread with no user state
    bool is_32_bit;
    struct span stack;    // from the stack pointer up
    uint64_t stack_limit; // how much the kernel would have copied had it been readable

    // From the BPF walker, in place of the above: see bpf_sample.h.
    struct span bpf_frames;
    uint32_t bpf_event, process_key;
    uint16_t bpf_outcome; // 0 for other samples

    struct span vm_stack; // the frames of a VM's own stack, however they were read
};

struct event_mapping {
    uint64_t start, size, file_offset;
    uint64_t device, inode; // zero where the kernel gave a build id instead
    struct span build_id, path;
    bool is_writable;
};

struct event {
    enum event_type type;
    uint32_t pid, tid;
    uint64_t time;
    union {
        struct event_sample sample; // a deferred chain sets `cookie` and `user_chain`
        struct event_mapping mapping;
        struct span name;
        struct {
            uint32_t pid, tid;
        } parent;
        struct {
            bool is_out, is_preempted;
        } context_switch;
        uint64_t lost;
    };
};

// The size of the record that `bytes` begins with, or 0 if it is cut short or impossible.
size_t perf_record_size(struct span bytes);
// Just the time, which is much cheaper than a parse.
uint64_t perf_record_time(const struct perf_layout *layout, struct span record);
// The id of the record's event, or 0. All of a recording's events put it in the same place.
uint64_t perf_record_id(const struct perf_layout *layout, struct span record);
bool perf_record_parse(const struct perf_layout *layout, struct span record, struct event *event);
// The bytes of a sample that the kernel reserved for the stack copy but did not fill. Empty for
// other records.
struct span perf_record_slack(const struct perf_layout *layout, struct span record);
// Parses a record from which `slack_size` such bytes have been cut out.
bool perf_record_parse_compacted(const struct perf_layout *layout, struct span record,
                                 size_t slack_size, struct event *event);
