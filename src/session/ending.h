// These functions decide when a live recording ends. Sampling stops first, and a command then gets
// a while to exit.
#pragma once

#include "session/subject.h"

struct ending {
    struct subject *subject;
    int signal_fd;
    uint64_t stop_time;       // 0 while sampling goes on
    uint64_t asked_to_end_at; // when the command was
    int stop_signal;          // 0 if it was not a signal that stopped the recording
    bool is_impatient;        // a second signal came
};

// Takes over the signals that end a recording. A command should get the `original` mask.
void ending_init(struct ending *ending, struct subject *subject, sigset_t *original);
void ending_deinit(struct ending *ending);

// Sleeps, unless a signal comes or a child exits.
void ending_wait(struct ending *ending, int other_fd, int milliseconds);
void ending_stop_sampling(struct ending *ending);
// The same, and a command is sent SIGTERM.
void ending_run_out_of_time(struct ending *ending, uint64_t now);
// Whether there is nothing left to wait for.
bool ending_is_over(struct ending *ending, uint64_t now);
int ending_exit_status(const struct ending *ending);
