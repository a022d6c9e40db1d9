// The subject is what a live recording is of: a command, running processes, a cgroup or the whole
// machine.
#pragma once

#include "capture/launch.h"
#include "pipeline/pipeline.h"
#include "session/options.h"
#include "target/procfs.h"

struct subject {
    const struct session_options *options;
    struct pipeline *pipeline;
    struct launch launch;
    thread_ids given, attached; // the second has their descendants too, if it was asked to
    thread_ids left_out;        // descendants
    struct error refusal;       // for the last of those
    int cgroup_fd;
};

void subject_init(struct subject *subject, const struct session_options *options,
                  struct pipeline *pipeline);
void subject_deinit(struct subject *subject);

// Sets the command up and forks it. It then waits for launch_release().
bool subject_prepare_command(struct subject *subject, const sigset_t *signal_mask,
                             struct error *error);
bool subject_open_events(struct subject *subject, struct sampler *sampler, struct error *error);
// Waits briefly for what readers ask of attached processes, or until `signal_fd` is readable.
void subject_await_vms(struct subject *subject, int signal_fd);
void subject_describe(const struct subject *subject, struct profile *profile);
// Starts sampling what runs already, which is anything but a command.
void subject_follow_running(struct subject *subject, struct sampler *sampler);

// Whether any of it is left. This is not for a command.
bool subject_exists(const struct subject *subject);
// Does nothing unless it is a command, and still running.
void subject_signal(const struct subject *subject, int number);

static inline bool is_cpu_wide(const struct session_options *options)
{
    return options->cgroup || options->is_machine_wide;
}
