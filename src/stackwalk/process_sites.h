// This is all that walking a process's stacks has learned about it.
#pragma once

#include "stackwalk/site_table.h"

struct process_sites {
    struct process *process;
    struct site_table table;
    struct map kept_pages;          // see jit_details.h
    struct map vm_codes, vm_frames; // rows in the profile; see vm_frames.c
    struct map evaluator_pieces;    // see evaluators.c

    // What the BPF walker has been sent.
    struct bpf_process in_bpf;
    uint32_t mappings_sent; // their version
    size_t announcements_sent;
};

// Frees all that refers to a profile. It can be used again afterwards.
void process_sites_clear(struct process_sites *sites);
