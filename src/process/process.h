// One program in one process: from a fork, an exec or an attach, to an exec or an exit.
// It is kept after its end for as long as names may still arrive for it or its children.
#pragma once

#include "bpf/store.h"
#include "jitcode/jit_feed.h"
#include "process/binaries.h"
#include "process/mappings.h"
#include "process/source_files.h"
#include "stackwalk/site_table.h"

struct process {
    struct target target;
    uint32_t row;           // in the profile
    uint32_t serial;        // which, unlike that, is never used again
    struct process *parent; // by fork
    size_t thread_count;
    bool has_ended;
    uint64_t found_gone_at; // without an event that said so
    bool is_hidden;         // its mappings could not be read when it was found
    bool has_run;           // it has been seen outside its exec
    bool has_jit_memory;
    bool has_unnamed_code, has_unannounced_code; // the latter is generated
    bool knows_descriptors;

    struct mappings mappings;
    uint64_t mappings_read_at; // from /proc
    struct jit_feed feed;
    uint64_t map_size_at_tick;
    struct bpf_process in_bpf;
    uint32_t mappings_told; // the version that the BPF walker has
    size_t announcements_told;
    struct site_table sites;
    struct map kept_pages; // see jit_details.h
    struct source_files *sources;

    const struct runtime *runtime;
    struct jvm *jvm; // NULL unless it is one
    struct leftovers leftovers;
};
