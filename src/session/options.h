// These options say what a live recording is of, how it samples, and where it goes.
#pragma once

#include "capture/sampler.h"
#include "stackwalk/details.h"

struct session_progress {
    uint64_t elapsed, sample_count, file_size;
};

struct session_options {
    struct sampling_options sampling;
    const char *output_path;
    struct detail_options details;
    uint64_t duration; // 0 for no limit
    bool no_set_up, full_set_up;
    bool has_jit_events;
    bool has_subprocesses; // of those with the pids below
    const char *const *jit_paths;
    size_t jit_path_count;
    uint64_t rotation;   // the length of each file of a series, or 0 for one file
    uint64_t kept_count; // of a series, or 0 for all

    // One of these:
    char *const *command;
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup;
    bool is_machine_wide;

    // Called a few times a second.
    void (*show_progress)(const struct session_progress *progress);
    // Called at once for a failure, since the command may go on for a long time after it.
    void (*show_error)(const struct error *error);
    // Called for each finished file, and must not take long. May be NULL.
    void (*take_file)(void *context, const char *path);
    void *context;
};
