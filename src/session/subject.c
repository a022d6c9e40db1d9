#include "session/subject.h"

#include "base/clock.h"
#include "base/io.h"
#include "capture/cgroup.h"
#include "capture/refusal.h"
#include "pipeline/reclaim.h"
#include "session/descendants.h"
#include "session/facts.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { VM_POLL_MS = 2 };

#define LONGEST_WAIT_FOR_VMS (3 * SECOND)

void subject_init(struct subject *subject, const struct session_options *options,
                  struct pipeline *pipeline)
{
    *subject = (struct subject){
        .options = options, .pipeline = pipeline, .launch.channel = -1, .cgroup_fd = -1};
}

void subject_deinit(struct subject *subject)
{
    vec_deinit(&subject->given);
    vec_deinit(&subject->attached);
    vec_deinit(&subject->left_out);
    io_close(&subject->cgroup_fd);
}

bool subject_prepare_command(struct subject *subject, const sigset_t *signal_mask,
                             struct error *error)
{
    struct command command;
    command_init(&command, subject->options->command, environ);
    if (!subject->options->no_set_up)
        set_up_apply(&subject->pipeline->tasks.set_up, &command, subject->options->full_set_up);
    set_up_events(&command, subject->pipeline->tasks.vm_events);
    bool is_prepared = launch_prepare(&subject->launch, command.arguments.items,
                                      command.environment.items, signal_mask, error);
    command_deinit(&command);
    return is_prepared;
}

// A thread's id stands for its process.
static bool find_process(struct subject *subject, pid_t given, struct error *error)
{
    struct process_status status;
    AUTO_CLOSE int process = procfs_open(given);
    if (!procfs_read_status(process, &status) || !procfs_is_running(process))
        return refusal_explain(ESRCH, NULL, given, refusal_read_setting(), error);
    vec_each (pid, &subject->given) {
        if (*pid == status.pid)
            return true;
    }
    vec_push(&subject->given, status.pid);
    return true;
}

// The list comes first, since a child that is started later inherits the events.
static bool attach(struct subject *subject, struct sampler *sampler, struct error *error)
{
    descendants_list(&subject->given, &subject->left_out);
    vec_each (pid, &subject->given) {
        vec_push(&subject->attached, *pid);
        if (!sampler_follow_running(sampler, *pid, error))
            return false;
    }
    if (!subject->options->has_subprocesses)
        return true;
    size_t kept = 0;
    vec_each (pid, &subject->left_out) {
        struct error refusal;
        if (sampler_follow_running(sampler, *pid, &refusal)) {
            vec_push(&subject->attached, *pid);
            continue;
        }
        AUTO_CLOSE int process = procfs_open(*pid);
        if (procfs_is_running(process)) {
            subject->left_out.items[kept++] = *pid;
            subject->refusal = refusal;
        }
    }
    subject->left_out.count = kept;
    return true;
}

bool subject_open_events(struct subject *subject, struct sampler *sampler, struct error *error)
{
    const struct session_options *options = subject->options;
    if (options->command)
        return sampler_follow_launch(sampler, subject->launch.pid, error);
    if (options->is_machine_wide)
        return sampler_follow_machine(sampler, error);
    if (options->cgroup) {
        subject->cgroup_fd = cgroup_open(options->cgroup, error);
        return subject->cgroup_fd >= 0 &&
               sampler_follow_cgroup(sampler, subject->cgroup_fd, options->cgroup, error);
    }
    for (size_t i = 0; i < options->pid_count; i++) {
        if (!find_process(subject, options->pids[i], error))
            return false;
    }
    return attach(subject, sampler, error);
}

// So that a short recording has its names, and does not consist of an agent's own start.
void subject_await_vms(struct subject *subject, int signal_fd)
{
    struct pipeline *pipeline = subject->pipeline;
    vec_each (pid, &subject->attached)
        tasks_adopt(&pipeline->tasks, (uint32_t)*pid);
    uint64_t deadline = clock_now() + LONGEST_WAIT_FOR_VMS;
    do {
        pipeline_tick(pipeline, clock_now());
    } while (pipeline->is_asking_vm && clock_now() < deadline &&
             poll(&(struct pollfd){.fd = signal_fd, .events = POLLIN}, 1, VM_POLL_MS) == 0);
}

void subject_describe(const struct subject *subject, struct profile *profile)
{
    if (is_cpu_wide(subject->options))
        facts_describe_cpu_wide_target(profile, subject->options->cgroup);
    else
        facts_describe_target(profile, subject->options->command, &subject->given);
    AUTO_FREE char *reason =
        subject->options->has_subprocesses
            ? memory_format("They could not be recorded: %s", subject->refusal.message)
            : memory_format("To record them too, add `--subprocesses`.");
    descendants_warn_of(&subject->left_out, reason, profile);
}

// Waiting for a process's first sample would be too late for one that then exits.
static void adopt_running_processes(struct subject *subject)
{
    thread_ids processes = {0};
    if (subject->options->cgroup)
        cgroup_list_processes(subject->cgroup_fd, &processes);
    else
        procfs_list_processes(&processes);
    vec_each (pid, &processes) {
        reclaim_descriptors(&subject->pipeline->tasks);
        struct process *process = tasks_adopt(&subject->pipeline->tasks, (uint32_t)*pid);
        if (process)
            process_handle_close(&process->handle); // most are idle
    }
    vec_deinit(&processes);
}

// In this order, no mapping can fall between the lists and the events.
void subject_follow_running(struct subject *subject, struct sampler *sampler)
{
    sampler_start(sampler);
    map_each (slot, &subject->pipeline->tasks.running)
        tasks_refresh(&subject->pipeline->tasks, slot->pointer);
    if (is_cpu_wide(subject->options))
        adopt_running_processes(subject);
    pipeline_adopt_waits(subject->pipeline);
}

bool subject_exists(const struct subject *subject)
{
    if (is_cpu_wide(subject->options))
        return !subject->options->cgroup || cgroup_exists(subject->cgroup_fd);
    vec_each (pid, &subject->attached) {
        struct process *process =
            map_get_pointer(&subject->pipeline->tasks.running, (uint64_t)*pid);
        if (process && !process_handle_has_exited(&process->handle))
            return true;
    }
    return false;
}

// Reaches the processes that Ctrl-C would, since a shell does not pass signals on.
void subject_signal(const struct subject *subject, int number)
{
    if (!subject->options->command || subject->launch.has_exited)
        return;
    // A child keeps its pid until it has been waited for.
    CLEANUP(process_handle_close) struct process_handle command;
    process_handle_init(&command, subject->launch.pid, clock_now());
    process_handle_signal_any_program(&command, number);
    map_each (slot, &subject->pipeline->tasks.running) {
        struct process *process = slot->pointer;
        pid_t pid = process->target.pid;
        if (pid != subject->launch.pid && getpgid(pid) == getpgrp())
            process_handle_signal_any_program(&process->handle, number);
    }
}
