// These functions start a program, and stop one of its threads at a place that the developer has
// described. They let it run for a moment and then step it, again and again, until it is there.
#pragma once

#include "base/error.h"
#include "recorder.h"

// The patterns are those of a shell.
struct place {
    const char *stack;       // frames from the outermost on, with `;` between them
    const char *instruction; // the next one, as `annotate` shows it
    double after;            // seconds for which the program just runs
};

struct tracee {
    pid_t pid;
    struct thread_state state; // of the stopped thread
    struct buffer stack;
};

bool tracee_start(struct tracee *tracee, char *const *command, struct error *error);
// Kills it, and removes any perf map that it wrote.
void tracee_deinit(struct tracee *tracee);
bool tracee_stop_at(struct tracee *tracee, const struct place *place, struct error *error);
// `names` has a line for each frame, the innermost first.
bool place_has_stack(const struct place *place, struct span names);
