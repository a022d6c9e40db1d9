// A process that has ended is kept while names may still arrive for it. These functions apply late
// names, report what went wrong for each process, and let go of those that are done.
#pragma once

#include "pipeline/tasks.h"

// Ends the processes whose exit no event will tell of. It takes two calls to be sure of one.
void settling_end_vanished(struct tasks *tasks);
// Applies late names, and lets go of the processes that can get no more.
void settling_run(struct tasks *tasks);
// After that, lets go of the ended ones that keep files open while they wait for a parent's names.
// Returns whether any of those had unnamed code.
bool settling_give_up_waiting(struct tasks *tasks);
// For when the profile will get no more names for a process. Deals with the code that has none, and
// reports what went wrong.
void settling_conclude(struct tasks *tasks, struct process *process);
