// The set-up gives a launched command the switches that make runtimes announce their code. These
// functions apply it, tidy up after it, and say when a runtime is silent all the same.
#pragma once

#include "process/process.h"
#include "runtimes/common/hook_directory.h"

struct set_up {
    bool is_applied;
    bool is_withheld;                     // since the command is a runtime that needs none
    runtime_set runtimes;                 // those that it was applied for
    const char *obstacles[MOST_RUNTIMES]; // why a runtime could not be set up
    const char *hazards[MOST_RUNTIMES];   // or why that was not safe
    bool is_nested;                       // another recorder has started this one
    // Serves for a process that exits before its own command can be read.
    struct command fallback;
    struct hook_directory hooks;
    bool is_outlived; // a process that it started outlives the recording
};

// `is_requested` stands for --setup.
void set_up_apply(struct set_up *set_up, struct command *command, bool is_requested);
// For the events that runtimes sample themselves.
void set_up_events(struct command *command, vm_event_set events);
void set_up_deinit(struct set_up *set_up);
// Learns, as soon as it can, which of a process's files are due to the set-up.
void set_up_watch(const struct set_up *set_up, struct process *process);
// Removes those files. They are unlinked as soon as the recorder has them open, so that nothing is
// left even if it is killed, and again at the end.
void set_up_tidy(const struct set_up *set_up, struct process *process, enum leftover_place place);
// The same, when the recorder has just opened a dump.
void set_up_tidy_dump(const struct set_up *set_up, struct process *process, struct span path);
// For a process that outlives the recording.
void set_up_leave_running(struct set_up *set_up, const struct process *process,
                          struct profile *profile);
void set_up_report_problems(const struct set_up *set_up, const struct process *process,
                            struct profile *profile);
// For views to show if a runtime's time did not reach the program's functions.
void set_up_leave_advice(const struct process *process, const struct runtime *runtime,
                         const char *text, struct profile *profile);
