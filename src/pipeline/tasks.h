// The tasks are the recorded processes and threads. These functions keep them up with forks, execs,
// mappings and exits.
#pragma once

#include "jitcode/named_file.h"
#include "pipeline/set_up.h"
#include "pipeline/waits.h"
#include "process/binaries.h"

struct thread {
    struct process *process;
    uint32_t row;                  // in the profile
    uint32_t samples_since_naming; // by the kernel; see vm_host.c
    uint32_t inner_tid;            // in its own pid namespace; 0 until that is needed
    uint64_t started_at;           // or 0
    struct thread_stacks stacks;
    struct wait wait;
};

enum process_end { ENDS_BY_EXIT, ENDS_BY_EXEC, ENDS_WITH_RECORDING };

struct tasks {
    struct profile *profile;
    struct stacks *stacks;
    struct set_up set_up;
    struct target_roots roots;
    struct binaries binaries;
    struct source_files sources;
    struct feed_directory feeds;
    named_files named_files;

    VEC(struct process *) processes; // oldest first, so parents come before their children
    struct map running;              // by pid
    struct map threads;              // by tid
    struct target self;              // gives what cannot be read of a process that is gone
    struct process_handle own_handle;
    uint32_t process_count;
    uint64_t all_polled_at, reclaim_failed_at;
    bool is_cpu_wide;  // so nobody named the processes, and the idle ones are of no interest
    bool may_ask_vms;  // as for an agent
    bool wants_set_up; // the user gave --setup
    vm_event_set vm_events;
    uint32_t vm_event_rows[VM_EVENT_COUNT]; // in the profile; 0 for those that are not recorded
    uint64_t started_at;                    // the recording, or 0 until then
    uint64_t ignore_samples_after;
    uint64_t horizon; // all events up to this time have been handled
};

// They must not be moved afterwards.
void tasks_init(struct tasks *tasks, struct profile *profile, struct stacks *stacks,
                const char *debug_directory);
void tasks_deinit(struct tasks *tasks);

// Finds a thread. One that no event has introduced is looked up in /proc, with its process.
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
// The profile's row for a thread that may have exited, or else for another of the process.
uint32_t tasks_row_of_thread(const struct tasks *tasks, const struct process *process,
                             uint32_t tid);
// For an id that the process itself has given. 0 if it is not known.
uint32_t tasks_find_outer_tid(const struct tasks *tasks, const struct process *process,
                              uint32_t inner_tid);
// Follows a process that was there before the events began. NULL if it has exited.
struct process *tasks_adopt(struct tasks *tasks, uint32_t pid);
void tasks_handle_fork(struct tasks *tasks, const struct event *event);
void tasks_handle_exec(struct tasks *tasks, const struct event *event);
void tasks_handle_exit(struct tasks *tasks, const struct event *event);
void tasks_handle_mapping(struct tasks *tasks, struct process *process,
                          const struct event_mapping *mapping);
// Lists its threads and mappings anew, after a time in which no events were taken.
void tasks_refresh(struct tasks *tasks, struct process *process);
// Adds the mappings that no event told of: mremap() sends none, and records can be lost.
void tasks_read_mappings(struct tasks *tasks, struct process *process);

// Reads what a process has announced.
void tasks_poll(struct tasks *tasks, struct process *process, enum poll_depth depth);
// Stops following a process.
void tasks_end(struct tasks *tasks, struct process *process, enum process_end end);
// For one that has ended. The caller takes it out of `processes`.
void tasks_destroy_process(struct tasks *tasks, struct process *process);

static inline bool tasks_is_recorded(const struct tasks *tasks, uint64_t time)
{
    return time >= tasks->started_at && time <= tasks->ignore_samples_after;
}

static inline bool may_have_announced(const struct process *process)
{
    return process->has_jit_memory || process->has_unnamed_code || process->runtimes;
}
