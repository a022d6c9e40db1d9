// These functions find the dumps and maps of a past recording: those that the user names, then
// where they were written, and then beside the recording.
#pragma once

#include "base/error.h"
#include "import/options.h"
#include "pipeline/tasks.h"

struct jit_files {
    struct tasks *tasks;
    char *directory; // the recording's
    uid_t recorder;
    named_files named;
    struct map searched, injected; // by a process's serial number
};

bool jit_files_init(struct jit_files *files, struct tasks *tasks,
                    const struct import_options *options, uid_t recorder, struct error *error);
void jit_files_deinit(struct jit_files *files);
// Returns whether the mapping stood for a dump or an injected function, and has been dealt with.
bool jit_files_take_mapping(struct jit_files *files, struct process *process,
                            const struct event *event);
// For a process that may have generated code. It is searched for once.
void jit_files_search(struct jit_files *files, struct process *process);
