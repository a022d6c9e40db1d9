#include "record/session.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/priority.h"
#include "capture/cgroup.h"
#include "capture/descriptors.h"
#include "capture/launch.h"
#include "capture/procfs.h"
#include "capture/refusal.h"
#include "record/facts.h"
#include "record/output.h"
#include "record/reclaim.h"
#include "record/rotation.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { TICK_MS = 10, BUSY_TICK_MS = 2, CALM_TICK_MS = 50, LOW_FREQUENCY = 200 };

#define WRITE_INTERVAL SECOND
#define PROGRESS_INTERVAL (200 * MILLISECOND)
// How long a command that was asked to end may take to do so, and to write its last names.
#define COMMAND_GRACE (5 * SECOND)
#define LONGEST_WAIT_FOR_AGENTS (3 * SECOND)
#define BRIEF_COMMAND (10 * MILLISECOND)
#define DESCENDANT_GRACE (500 * MILLISECOND)

struct session {
    const struct session_options *options;
    struct profile profile;
    struct recording_output output;
    struct sampler sampler;
    struct pipeline pipeline;
    struct launch launch;
    thread_ids attached;
    int cgroup_fd, signal_fd;

    uint64_t start_time, stop_time; // the latter is 0 while sampling goes on
    uint64_t next_write, next_progress, next_rotation;
    uint64_t asked_to_end_at; // when the command was
    int stop_signal;          // 0 if it was not a signal that stopped the recording
    bool is_impatient, has_failed;
};

static void block_signals(struct session *session, sigset_t *original)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGCHLD);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&handled, SIGHUP);
    // These two become errors from write().
    sigset_t blocked = handled;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    // Ctrl-\ is for the command: it makes a JVM print its threads.
    if (session->options->command)
        sigaddset(&blocked, SIGQUIT);
    sigprocmask(SIG_BLOCK, &blocked, original);
    session->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool is_cpu_wide(const struct session_options *options)
{
    return options->cgroup || options->is_machine_wide;
}

static bool prepare_command(struct session *session, const sigset_t *signal_mask,
                            struct error *error)
{
    struct command command;
    command_init(&command, session->options->command, environ);
    if (!session->options->no_set_up && !memory_exhausted())
        set_up_apply(&session->pipeline.tasks.set_up, &command);
    bool is_prepared = memory_exhausted()
                           ? error_set(error, "out of memory")
                           : launch_prepare(&session->launch, command.arguments.items,
                                            command.environment.items, signal_mask, error);
    command_deinit(&command);
    return is_prepared;
}

static bool attach(struct session *session, pid_t given, struct error *error)
{
    struct process_status status;
    if (!procfs_read_status(given, &status) || !procfs_is_running(status.pid))
        return refusal_explain(ESRCH, NULL, given, refusal_read_setting(), error);
    vec_each (pid, &session->attached) {
        if (*pid == status.pid)
            return true;
    }
    vec_push(&session->attached, status.pid);
    return sampler_follow_running(&session->sampler, status.pid, error);
}

static bool open_target(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    if (options->command)
        return sampler_follow_launch(&session->sampler, session->launch.pid, error);
    if (options->is_machine_wide)
        return sampler_follow_machine(&session->sampler, error);
    if (options->cgroup) {
        session->cgroup_fd = cgroup_open(options->cgroup, error);
        return session->cgroup_fd >= 0 &&
               sampler_follow_cgroup(&session->sampler, session->cgroup_fd, options->cgroup, error);
    }
    for (size_t i = 0; i < options->pid_count; i++) {
        if (!attach(session, options->pids[i], error))
            return false;
    }
    return true;
}

// So that a short recording has its names, and does not consist of the agent's own start.
static void load_agents(struct session *session)
{
    struct pipeline *pipeline = &session->pipeline;
    vec_each (pid, &session->attached)
        tasks_thread(&pipeline->tasks, (uint32_t)*pid, (uint32_t)*pid);
    uint64_t deadline = clock_now() + LONGEST_WAIT_FOR_AGENTS;
    do {
        pipeline_tick(pipeline, clock_now());
    } while (pipeline->is_loading_agent && clock_now() < deadline &&
             poll(&(struct pollfd){.fd = session->signal_fd, .events = POLLIN}, 1, BUSY_TICK_MS) ==
                 0);
}

// Waiting for a process's first sample would be too late for one that then exits.
static void adopt_bystanders(struct session *session)
{
    thread_ids processes = {0};
    if (session->options->cgroup)
        cgroup_list_processes(session->cgroup_fd, &processes);
    else
        procfs_list_processes(&processes);
    vec_each (pid, &processes) {
        reclaim_descriptors(&session->pipeline.tasks);
        tasks_adopt(&session->pipeline.tasks, (uint32_t)*pid);
    }
    vec_deinit(&processes);
}

// In this order, no mapping can fall between the lists and the events.
static void follow_running(struct session *session)
{
    sampler_start(&session->sampler);
    map_each (slot, &session->pipeline.tasks.running)
        tasks_refresh(&session->pipeline.tasks, slot->pointer);
    if (is_cpu_wide(session->options))
        adopt_bystanders(session);
    pipeline_adopt_waits(&session->pipeline);
}

static bool begin(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    session->start_time = clock_now();
    session->next_write = session->start_time + WRITE_INTERVAL;
    session->next_progress = session->start_time + PROGRESS_INTERVAL;
    if (is_cpu_wide(options))
        facts_describe_cpu_wide_target(&session->profile, options->cgroup);
    else
        facts_describe_target(&session->profile, options->command, &session->attached);
    facts_describe_sampling(&session->profile, &session->sampler, &options->sampling);
    recording_output_note_start(&session->profile, session->start_time);
    session->next_rotation =
        options->rotation ? session->start_time + options->rotation : UINT64_MAX;
    if (options->sampling.counts_waits)
        session->pipeline.options.wait_period = sampling_period(&session->sampler.options);
    if (!options->command)
        follow_running(session);
    return profile_writer_flush(&session->output.writer, &session->profile, error) &&
           (!options->command || launch_release(&session->launch, options->command[0], error));
}

static bool start(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    sigset_t signal_mask;
    block_signals(session, &signal_mask);
    if (options->command && !prepare_command(session, &signal_mask, error))
        return false;
    descriptors_raise_limit(); // after the fork, so that the command's limit stays its own
    priority_set(PRIORITY_PROMPT);
    if (!sampler_init(&session->sampler, &options->sampling, error) ||
        !open_target(session, error) ||
        !recording_output_open(&session->output, clock_now(), error))
        return false;
    load_agents(session);
    if (begin(session, error))
        return true;
    recording_output_abandon(&session->output);
    return false;
}

// Events other than samples still count, so that the command's last processes are tidied up after.
static void stop_sampling(struct session *session)
{
    if (!session->stop_time)
        session->stop_time = session->pipeline.ignore_samples_after = clock_now();
}

// Reaches the processes that Ctrl-C would, since a shell does not pass signals on.
static void signal_command(struct session *session, int number)
{
    if (!session->options->command || session->launch.has_exited)
        return;
    kill(session->launch.pid, number);
    map_each (slot, &session->pipeline.tasks.running) {
        pid_t pid = (pid_t)slot->key;
        if (pid != session->launch.pid && getpgid(pid) == getpgrp())
            kill(pid, number);
    }
}

static void handle_signals(struct session *session)
{
    for (struct signalfd_siginfo info;
         read(session->signal_fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        // Tools such as timeout(1) signal both the process and its group.
        session->is_impatient |=
            session->stop_signal && clock_now() > session->stop_time + PROGRESS_INTERVAL;
        if (!session->stop_signal) {
            stop_sampling(session);
            session->stop_signal = (int)info.ssi_signo;
            session->asked_to_end_at = clock_now();
            // What comes from the terminal has reached the command already.
            if (info.ssi_code != SI_KERNEL)
                signal_command(session, session->stop_signal);
        }
    }
}

static void fail(struct session *session, const struct error *error)
{
    session->has_failed = true;
    stop_sampling(session);
    session->options->show_error(error);
}

static void write_profile(struct session *session)
{
    struct error error;
    if (!session->has_failed &&
        !profile_writer_flush(&session->output.writer, &session->profile, &error))
        fail(session, &error);
}

static struct session_progress progress_of(const struct session *session, uint64_t now)
{
    return (struct session_progress){
        .elapsed = (session->stop_time ? session->stop_time : now) - session->start_time,
        .sample_count = session->pipeline.stacks.sample_count,
        .file_size = session->output.finished_size + session->output.writer.size,
    };
}

static void handle_event(void *pipeline, const struct event *event)
{
    pipeline_handle(pipeline, event);
}

static bool has_target(const struct session *session)
{
    if (is_cpu_wide(session->options))
        return !session->options->cgroup || cgroup_exists(session->cgroup_fd);
    vec_each (pid, &session->attached) {
        if (map_get(&session->pipeline.tasks.running, (uint64_t)*pid) && procfs_is_running(*pid))
            return true;
    }
    return false;
}

static bool is_over(struct session *session, uint64_t now)
{
    if (!session->options->command)
        return session->stop_time;
    bool has_exited = launch_poll(&session->launch);
    if (!session->asked_to_end_at)
        return has_exited;
    uint64_t waited = now - MIN(now, session->asked_to_end_at);
    return session->is_impatient || waited > COMMAND_GRACE ||
           (has_exited && (!session->pipeline.tasks.running.count || waited > DESCENDANT_GRACE));
}

// What is written first survives a kill during the slow part.
static void finish_file(struct session *session, uint64_t end)
{
    facts_describe_unwinding(&session->profile, &session->sampler);
    profile_set_fact(&session->profile, FACT_END, end, "");
    write_profile(session);
    pipeline_add_native_details(&session->pipeline);
    profile_set_fact(&session->profile, FACT_FINISHED, 1, "");
    write_profile(session);
    struct error error;
    if (!recording_output_close(&session->output, !session->has_failed, &error) &&
        !session->has_failed)
        fail(session, &error);
}

// Sampling goes on meanwhile, and every event up to `now` has been handled.
static void rotate(struct session *session, uint64_t now)
{
    struct profile *profile = &session->profile;
    uint64_t period = session->options->rotation;
    session->next_rotation += ((now - session->next_rotation) / period + 1) * period;
    pipeline_end_period(&session->pipeline);
    rotation_forget_code(&session->pipeline);
    finish_file(session, now);
    AUTO_FREE char *target =
        memory_format("%s", profile_text(profile, profile_fact(profile, FACT_COMMAND)->text).data);
    struct error error = {"out of memory"};
    if (session->has_failed)
        return;
    if (!target || !rotation_start_over(&session->pipeline) ||
        !recording_output_open(&session->output, now, &error)) {
        fail(session, &error);
        return;
    }
    profile_set_fact(profile, FACT_COMMAND, 0, target);
    facts_describe_sampling(profile, &session->sampler, &session->options->sampling);
    recording_output_note_start(profile, now);
    write_profile(session);
}

static void do_timed_work(struct session *session, uint64_t now)
{
    const struct session_options *options = session->options;
    if (options->duration && !session->asked_to_end_at &&
        now >= session->start_time + options->duration) {
        stop_sampling(session);
        session->asked_to_end_at = now;
        signal_command(session, SIGTERM);
    }
    // The last file is not left to be a sliver.
    bool is_nearly_over = options->duration &&
                          now + options->rotation / 10 >= session->start_time + options->duration;
    if (now >= session->next_rotation && !session->stop_time && !is_nearly_over)
        rotate(session, now);
    // Waiting for another thread would hold up the events.
    bool would_wait = kernel_frames_are_loading(&session->pipeline.stacks.kernel);
    if (now >= session->next_write + (would_wait ? WRITE_INTERVAL : 0)) {
        session->next_write = now + WRITE_INTERVAL;
        pipeline_settle(&session->pipeline);
        if (options->details.is_live)
            pipeline_add_native_details(&session->pipeline);
        profile_set_fact(&session->profile, FACT_END, session->stop_time ? session->stop_time : now,
                         "");
        write_profile(session);
    }
    if (now >= session->next_progress && !session->stop_time) {
        session->next_progress = now + PROGRESS_INTERVAL;
        struct session_progress progress = progress_of(session, now);
        options->show_progress(&progress);
        if (!options->command && !has_target(session))
            stop_sampling(session);
    }
}

// Waking up costs more than a hundred samples do. So ticks grow longer while nothing but samples
// arrives, unless many of those could be in code that changes.
static int routine_tick(const struct session *session, uint64_t now)
{
    const struct pipeline *pipeline = &session->pipeline;
    bool is_slow =
        !session->sampler.options.period && session->sampler.options.frequency <= LOW_FREQUENCY;
    if (pipeline->sees_generated_code && !is_slow)
        return TICK_MS;
    uint64_t calm = now - MIN(now, MAX(pipeline->last_news_at, session->start_time));
    return (int)MIN(MAX(calm / 4 / MILLISECOND, TICK_MS),
                    is_slow ? 2 * CALM_TICK_MS : CALM_TICK_MS);
}

static void follow(struct session *session)
{
    uint64_t now = session->start_time;
    for (int timeout = 1; !is_over(session, now);) {
        if (poll(&(struct pollfd){.fd = session->signal_fd, .events = POLLIN}, 1, timeout) > 0)
            handle_signals(session);
        // Loading it takes longer than a brief command runs.
        if (session->options->sampling.unwind == UNWIND_BPF ||
            now - session->start_time > BRIEF_COMMAND)
            pipeline_use_kernel_tables(&session->pipeline, sampler_poll_walker(&session->sampler));
        now = rings_drain(&session->sampler.rings, handle_event, &session->pipeline);
        bool is_growing = pipeline_tick(&session->pipeline, now);
        bool probes_waits =
            session->options->sampling.counts_waits && !session->sampler.sees_kernel;
        timeout = is_growing || probes_waits ? BUSY_TICK_MS : routine_tick(session, now);
        do_timed_work(session, now);
    }
}

static void finish(struct session *session)
{
    struct pipeline *pipeline = &session->pipeline;
    stop_sampling(session);
    sampler_stop(&session->sampler);
    rings_drain(&session->sampler.rings, handle_event, pipeline);
    struct sampler_totals totals = sampler_read_totals(&session->sampler);
    // Some kernels count samples as lost although there was room for them, under perf too.
    uint64_t unreported = totals.lost - MIN(totals.lost, pipeline->lost_count);
    if (session->sampler.rings.has_been_full)
        pipeline->lost_count += unreported;
    else
        profile_set_fact(&session->profile, FACT_SKIPPED, unreported, "");
    facts_check_coverage(pipeline, &session->sampler, totals.first_event_count);
    pipeline_finish(pipeline);
    finish_file(session, session->stop_time);
}

static int exit_status_of(const struct session *session)
{
    const struct launch *launch = &session->launch;
    if (session->has_failed)
        return EXIT_RECORDER_FAILED;
    if (!session->options->command)
        return 0;
    if (!launch->has_exited)
        return session->stop_signal ? 128 + session->stop_signal : 0;
    // Dying of the SIGTERM that -d sent is what was asked for.
    bool ran_out_of_time = session->asked_to_end_at && !session->stop_signal;
    return ran_out_of_time && launch->exit_status == 128 + SIGTERM ? 0 : launch->exit_status;
}

struct session_result session_run(const struct session_options *options)
{
    struct session session = {
        .options = options,
        .output.options = options,
        .cgroup_fd = -1,
        .signal_fd = -1,
        .launch.channel = -1,
        .sampler.rings.helper_stop_fd = -1,
    };
    struct error error = {"out of memory"};
    bool has_profile = profile_init(&session.profile);
    pipeline_init(
        &session.pipeline, &session.profile,
        &(struct pipeline_options){
            // An agent cannot be unloaded, so it goes only into a JVM that was asked for.
            .loads_agents = !options->no_set_up && !is_cpu_wide(options),
            .is_cpu_wide = is_cpu_wide(options),
            .chain_limit = (size_t)io_read_integer("/proc/sys/kernel/perf_event_max_stack", 127),
            .fixed_period = options->sampling.period,
            .event_by_id = &session.sampler.event_by_id,
            .details = options->details,
        });

    struct session_result result = {0};
    if (has_profile && start(&session, &error)) {
        follow(&session);
        finish(&session);
        result.exit_status = exit_status_of(&session);
        result.is_recorded = !session.has_failed;
        result.still_running = session.launch.has_exited ? 0 : session.launch.pid;
        result.has_lost_cgroup = options->cgroup && !has_target(&session);
        result.file_count = session.output.file_count;
        result.totals = progress_of(&session, 0);
    } else {
        options->show_error(&error);
        bool could_not_run = session.launch.has_exited;
        launch_cancel(&session.launch);
        result.exit_status = could_not_run ? session.launch.exit_status : EXIT_RECORDER_FAILED;
    }
    pipeline_deinit(&session.pipeline);
    sampler_deinit(&session.sampler);
    profile_deinit(&session.profile);
    vec_deinit(&session.attached);
    io_close(&session.cgroup_fd);
    io_close(&session.signal_fd);
    return result;
}
