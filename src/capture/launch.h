// A launch starts a command in two steps, so that sampling can be set up between the fork and the
// exec. The command gets the recorder's own streams, and the signal state that the recorder began
// with.
#pragma once

#include "base/error.h"

#include <signal.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct launch {
    pid_t pid;
    int channel;
    bool has_exited;
    int exit_status; // as a shell would report it
};

bool launch_prepare(struct launch *launch, char *const *arguments, char *const *environment,
                    const sigset_t *signal_mask, struct error *error);
// Lets the command run. If it cannot, `exit_status` is set to one of the two above.
bool launch_release(struct launch *launch, const char *program_name, struct error *error);
// Ends a command that was prepared and not released, without running it.
void launch_cancel(struct launch *launch);
// Whether the command has exited. Does not wait.
bool launch_poll(struct launch *launch);
