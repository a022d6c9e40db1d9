// These functions call the parts of a process's readers that concern the recording as a whole, and
// tell them how it is going.
#pragma once

#include "pipeline/tasks.h"

// Returns whether a reader is asking its VM for something that the recording should wait for.
bool vm_host_poll(struct tasks *tasks, struct process *process);
void vm_host_report_problems(struct tasks *tasks, struct process *process);
// Call it at each of the thread's samples.
void vm_host_name_thread(struct tasks *tasks, struct thread *thread);
