// Probes are the breakpoints through which --jit-events sees a VM's deoptimisations and pauses.
// These functions set them in each VM that has a reader for them, and turn their hits into rows.
#pragma once

#include "capture/breakpoints.h"
#include "pipeline/tasks.h"

// All zeros is one that is switched off.
struct probes {
    struct tasks *tasks;
    bool is_open;
    struct rings rings;
    VEC(struct probed_vm *) vms;
    uint64_t hit_count;               // those that were handled
    uint64_t reached_count;           // by breakpoints that have been removed
    uint64_t lost_count, lost_before; // the latter in earlier profiles of a series
};

// It takes locked memory, so call it before the sampler takes all of that.
bool probes_open(struct probes *probes, struct tasks *tasks, struct error *error);
void probes_deinit(struct probes *probes);
// Sets them in those of the process's VMs that have none yet.
void probes_watch(struct probes *probes, struct process *process);
// Handles the hits so far. Call it after the events of the same time.
void probes_drain(struct probes *probes);
// Removes them all, and counts what was lost at the very end.
void probes_stop(struct probes *probes);
// Says in the profile what is missing from it, and why.
void probes_report(struct probes *probes);
// For the next profile of a series.
void probes_start_over(struct probes *probes);
