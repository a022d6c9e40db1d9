// A session is one live recording, from starting or attaching to the target to the finished file.
#pragma once

#include "session/options.h"

enum { EXIT_RECORDER_FAILED = 125 };

struct session_result {
    int exit_status;
    bool is_recorded;     // the file is finished
    pid_t still_running;  // a command that did not end when it was asked to
    bool has_lost_cgroup; // it was removed, which ended the recording
    struct session_progress totals;
    uint64_t file_count;
};

struct session_result session_run(const struct session_options *options);
