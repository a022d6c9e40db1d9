// A process here is one program in one process: from a fork, an exec or an attach, to an exec or an
// exit. It is kept after its end for as long as names may still arrive for it or its children.
#pragma once

#include "jitcode/jit_feed.h"
#include "process/mappings.h"
#include "process/source_files.h"

// One instance of a runtime that has a reader. Its tag is its place in the process's list, plus 1.
struct vm {
    const struct runtime *runtime;
    void *state;
    struct binary *binary; // which owns its layout
    const void *layout;
    uint64_t bias;
    struct jit_source *functions; // those that its tables list
};

struct process {
    struct target target;
    struct process_handle handle;
    uint32_t row;           // in the profile
    uint32_t serial;        // which, unlike that, is never used again
    struct process *parent; // by fork
    size_t thread_count;
    uint64_t thread_ended_at;
    bool has_ended, was_replaced; // the latter by an exec
    uint64_t found_gone_at;       // without an event that said so
    bool is_hidden;               // its mappings could not be read when it was found
    bool has_run;                 // it has been seen outside its exec

    struct mappings mappings;
    uint64_t mappings_read_at; // from /proc
    bool has_jit_memory, knows_descriptors;
    struct jit_feed feed;
    uint64_t map_size_at_tick;
    struct source_files *sources;

    runtime_set runtimes, outdated_runtimes;
    VEC(struct vm) vms;
    uint8_t probed_vm_count; // see pipeline/probes.h
    struct vm_announcer vm_announcer;
    struct vm_files vm_files;
    struct leftovers leftovers;
    runtime_set asked_for_leftovers;
    bool has_other_recorder; // which was started within this recording

    // What its stacks have shown, in this profile but for the first.
    uint64_t sample_count, coarse_sample_count; // the second, in code whose lines are coarse
    size_t site_count;
    runtime_set sampled_runtimes;                // whose own binaries they passed through
    bool has_unnamed_code, has_unannounced_code; // the latter is generated
};

// `like` gives what cannot be read of a process that has already gone. At `seen_at`, the pid was
// this process's.
struct process *process_create(pid_t pid, const struct target *like, uint64_t seen_at,
                               struct feed_directory *directory, struct source_files *sources);
void process_destroy(struct process *process);
// Gives a new child all that its parent had.
void process_inherit(struct process *child, struct process *parent, uint64_t time);
// `binary` is what the mapping holds, or NULL.
void process_add_mapping(struct process *process, const struct event_mapping *mapping,
                         struct binary *binary);
// Unless the process has that VM already. `vm` lacks its state and its functions.
void process_attach_vm(struct process *process, struct vm vm);
// That of the first of its VMs that has a stack of its own, or NULL.
const struct vm_stack *process_vm_stack(const struct process *process, uint8_t *tag);
// Has its readers undo whatever they were asking of it.
void process_stop_vms(struct process *process);
// Notes a source file that the process has named.
void process_note_source(struct process *process, string_id path);
// Lets go of all that refers to a profile that is finished.
void process_forget_functions(struct process *process);

// NULL for a tag that the process does not have.
static inline struct vm *process_vm(const struct process *process, uint8_t tag)
{
    return tag && tag <= process->vms.count ? &process->vms.items[tag - 1] : NULL;
}

// Whether it has runtimes, and all of them have the trait.
static inline bool process_always(const struct process *process, enum runtime_trait trait)
{
    return process->runtimes && runtimes_with(process->runtimes, trait) == process->runtimes;
}
