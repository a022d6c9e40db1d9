// This is all that walking a process's stacks has learned about it.
#pragma once

#include "stackwalk/site_table.h"

// The samples of one site that a VM's own stack gave to one function. See compiled_frames.h.
struct compiled_use {
    const struct site *site;
    uint32_t code, line, frame;
    uint32_t count;
    bool is_exact; // that stack was read in one of the samples, and not after it
    struct code_snapshot snapshot;
};

struct process_sites {
    struct process *process;
    struct site_table table;
    // See jit_details.h.
    struct map kept_pages;
    struct map cold_functions; // by their code's row
    size_t listed_bytes;
    bool keeps_all_code;

    struct map vm_codes, vm_frames; // rows in the profile; see vm_frames.c
    struct map evaluator_pieces;    // see evaluators.c
    VEC(struct compiled_use) compiled_uses;
    struct map compiled_use_numbers; // from 1

    // What the BPF walker has been sent.
    struct bpf_process in_bpf;
    uint32_t mappings_sent; // their version
    size_t announcements_sent;
};

// Frees all that refers to a profile. It can be used again afterwards.
void process_sites_clear(struct process_sites *sites);
