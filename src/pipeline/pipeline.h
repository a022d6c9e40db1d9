// The pipeline turns events, in order of time, into a profile. It does not care where they come
// from.
#pragma once

#include "pipeline/probes.h"
#include "pipeline/thread_ends.h"
#include "pipeline/untracked_tasks.h"
#include "stackwalk/details.h"

struct pipeline_options {
    bool may_ask_vms;  // as for an agent
    bool wants_set_up; // the user gave --setup
    bool is_cpu_wide;  // the events follow CPUs, and not threads
    size_t chain_limit;
    uint64_t fixed_period;         // the weight of a sample that states none
    const struct map *event_by_id; // rows of the profile's events; NULL if there is only one
    uint64_t wait_period;          // if time off the CPU counts
    struct detail_options details;
};

struct pipeline {
    struct pipeline_options options;
    struct profile *profile;
    struct stacks stacks;
    struct tasks tasks;
    struct untracked_tasks untracked;
    struct thread_ends thread_ends;
    struct probes probes;
    bool is_asking_vm, sees_generated_code, sees_vm_stack; // as of the last tick
    uint64_t last_news_at;                                 // of the last fork, exec or mapping
    uint64_t lost_count, lost_at;
    uint64_t lost_before; // in earlier profiles of a series
    uint64_t throttle_count;
    unsigned shortages_before;   // of memory, likewise
    uint64_t first_event_weight; // of its samples, also those that were ignored
};

// The pipeline must not be moved afterwards.
void pipeline_init(struct pipeline *pipeline, struct profile *profile,
                   const struct pipeline_options *options);
void pipeline_deinit(struct pipeline *pipeline);
// From then on, the BPF walker is told what the pipeline learns. The tables must outlive it,
// and may be NULL for none.
void pipeline_use_bpf_tables(struct pipeline *pipeline, struct bpf_tables *tables);
void pipeline_handle(struct pipeline *pipeline, const struct event *event);
// Call often, when all events up to `horizon` are handled: it watches the JITs' files. Returns
// whether a perf map is growing, whose lines get better times the sooner this is called again.
bool pipeline_tick(struct pipeline *pipeline, uint64_t horizon);
// Makes what the profile holds ready to be written.
void pipeline_settle(struct pipeline *pipeline);
// Finds the threads that are off the CPU already.
void pipeline_adopt_waits(struct pipeline *pipeline);
// Settles a profile whose processes live on, in the next of a series.
void pipeline_end_period(struct pipeline *pipeline);
// Ends every process and flushes pending samples.
void pipeline_finish(struct pipeline *pipeline);
// After that. It may be slow, so what there is should be written first.
void pipeline_add_native_details(struct pipeline *pipeline);
// For a pipeline that memory ran out in, in place of pipeline_deinit(). It undoes the set-up and
// what was asked of VMs, and frees nothing.
void pipeline_abandon(struct pipeline *pipeline);
