// The recorded processes and threads, kept up with forks, execs, mappings and exits.
#pragma once

#include "pipeline/set_up.h"
#include "pipeline/waits.h"

struct thread {
    struct process *process;
    uint32_t row; // in the profile
    struct thread_stacks stacks;
    struct wait wait;
};

struct tasks {
    struct profile *profile;
    struct stacks *stacks;
    struct set_up set_up;
    struct target_roots roots;
    struct binaries binaries;
    struct source_files sources;
    struct feed_directory feeds;

    VEC(struct process *) processes; // oldest first, so parents come before their children
    struct map running;              // by pid
    struct map threads;              // by tid
    struct target self;              // stands in for what cannot be read of a process that is gone
    uint32_t process_count;
    uint64_t all_polled_at, reclaim_failed_at;
    bool is_cpu_wide; // processes that nobody named, of which the idle ones are of no interest
    uint64_t horizon; // all events up to this time have been handled
};

void tasks_init(struct tasks *tasks, struct profile *profile, struct stacks *stacks,
                const char *debug_directory);
void tasks_deinit(struct tasks *tasks);

// Finds a thread. One that no event has introduced is looked up in /proc, with its process.
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
// Follows a process that was there before the events began, unless it has exited.
void tasks_adopt(struct tasks *tasks, uint32_t pid);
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
// Stops following a process. `has_exited` is false if it is the recording that ends.
void tasks_end(struct tasks *tasks, struct process *process, bool has_exited);
void tasks_report_problems(struct tasks *tasks, const struct process *process);
// Applies late names, and lets go of the processes that can get no more.
void tasks_settle(struct tasks *tasks);
// After that, lets go of the ended ones that keep files open while they wait for a parent's names.
// Returns whether any of those had unnamed code.
bool tasks_give_up_waiting(struct tasks *tasks);
// Ends the processes whose exit no event will tell of. It takes two calls to be sure of one.
void tasks_end_vanished(struct tasks *tasks);
