#include "session/session.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/priority.h"
#include "capture/descriptors.h"
#include "pipeline/rotation.h"
#include "pipeline/sweep.h"
#include "session/ending.h"
#include "session/facts.h"
#include "session/output.h"

enum { TICK_MS = 10, BUSY_TICK_MS = 2, CALM_TICK_MS = 50, LOW_FREQUENCY = 200 };
enum { BRIEF_COMMAND_SAMPLES = 400 };

// For this long after a VM's own stack has needed prompt reading, it is expected to again.
#define HASTE (30 * MILLISECOND)
#define WRITE_INTERVAL SECOND
#define PROGRESS_INTERVAL (200 * MILLISECOND)
#define BRIEF_COMMAND (10 * MILLISECOND)

struct session {
    const struct session_options *options;
    struct profile profile;
    struct recording_output output;
    struct sampler sampler;
    struct pipeline pipeline;
    struct subject subject;
    struct ending ending;

    uint64_t start_time;
    uint64_t next_write, next_progress, next_rotation;
    sigset_t signal_mask; // as it was at the start
    bool has_begun, has_failed, wants_walker;
};

static bool begin(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    session->pipeline.tasks.started_at = session->start_time = clock_now();
    session->next_write = session->start_time + WRITE_INTERVAL;
    session->next_progress = session->start_time + PROGRESS_INTERVAL;
    subject_describe(&session->subject, &session->profile);
    facts_describe_sampling(&session->profile, &session->sampler, &options->sampling);
    recording_output_note_start(&session->profile, session->start_time);
    session->next_rotation =
        options->rotation ? session->start_time + options->rotation : UINT64_MAX;
    if (options->sampling.counts_waits)
        session->pipeline.options.wait_period = sampling_period(&session->sampler.options);
    // A CPU's clock runs on from one thread to the next.
    if (event_kind_is_clock(options->sampling.events[0]) && !is_cpu_wide(options))
        session->pipeline.thread_ends.period = sampling_period(&session->sampler.options);
    if (!options->command)
        subject_follow_running(&session->subject, &session->sampler);
    return profile_writer_flush(&session->output.writer, &session->profile, error) &&
           (!options->command ||
            launch_release(&session->subject.launch, options->command[0], error));
}

static bool start(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    if (options->command &&
        !subject_prepare_command(&session->subject, &session->signal_mask, error))
        return false;
    descriptors_raise_limit(); // after the fork, so that the command's limit stays its own
    priority_set(PRIORITY_PROMPT);
    if ((options->has_jit_events &&
         !probes_open(&session->pipeline.probes, &session->pipeline.tasks, error)) ||
        !sampler_init(&session->sampler, &options->sampling, error) ||
        !subject_open_events(&session->subject, &session->sampler, error) ||
        !recording_output_open(&session->output, clock_now(), error))
        return false;
    subject_await_vms(&session->subject, session->ending.signal_fd);
    session->has_begun = begin(session, error);
    if (!session->has_begun)
        recording_output_abandon(&session->output);
    return session->has_begun;
}

static void fail(struct session *session, const struct error *error)
{
    session->has_failed = true;
    ending_stop_sampling(&session->ending);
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
        .elapsed =
            (session->ending.stop_time ? session->ending.stop_time : now) - session->start_time,
        .sample_count = session->pipeline.stacks.sample_count,
        .file_size = session->output.finished_size + session->output.writer.size,
    };
}

static void handle_event(void *pipeline, const struct event *event)
{
    pipeline_handle(pipeline, event);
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
    if (session->has_failed)
        return;
    rotation_start_over(&session->pipeline);
    struct error error;
    if (!recording_output_open(&session->output, now, &error)) {
        fail(session, &error);
        return;
    }
    profile_set_fact(profile, FACT_COMMAND, 0, target);
    facts_describe_sampling(profile, &session->sampler, &session->options->sampling);
    recording_output_note_start(profile, now);
    write_profile(session);
}

static void check_duration(struct session *session, uint64_t now)
{
    uint64_t duration = session->options->duration;
    if (duration && now >= session->start_time + duration)
        ending_run_out_of_time(&session->ending, now);
}

static void do_timed_work(struct session *session, uint64_t now)
{
    const struct session_options *options = session->options;
    check_duration(session, now);
    // The last file is not left to be a sliver.
    bool is_nearly_over = options->duration &&
                          now + options->rotation / 10 >= session->start_time + options->duration;
    if (now >= session->next_rotation && !session->ending.stop_time && !is_nearly_over)
        rotate(session, now);
    // Waiting for another thread would hold up the events.
    bool would_wait = kernel_frames_are_loading(&session->pipeline.stacks.kernel);
    if (now >= session->next_write + (would_wait ? WRITE_INTERVAL : 0)) {
        session->next_write = now + WRITE_INTERVAL;
        pipeline_settle(&session->pipeline);
        if (options->details.is_live)
            pipeline_add_native_details(&session->pipeline);
        profile_set_fact(&session->profile, FACT_END,
                         session->ending.stop_time ? session->ending.stop_time : now, "");
        write_profile(session);
    }
    if (now >= session->next_progress && !session->ending.stop_time) {
        session->next_progress = now + PROGRESS_INTERVAL;
        struct session_progress progress = progress_of(session, now);
        options->show_progress(&progress);
        if (!options->command && !subject_exists(&session->subject))
            ending_stop_sampling(&session->ending);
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

// Loading the walker and its rows costs as much as many copies do. So a command that may yet turn
// out to be brief gets it only if copies have been found wanting.
static bool is_walker_due(const struct session *session, uint64_t now)
{
    const struct session_options *options = session->options;
    const struct pipeline *pipeline = &session->pipeline;
    if (options->sampling.unwind == UNWIND_BPF || !options->command)
        return true;
    return now - session->start_time > BRIEF_COMMAND &&
           (pipeline->stacks.sample_count > BRIEF_COMMAND_SAMPLES ||
            pipeline->stacks.has_incomplete_stack || pipeline->sees_vm_stack ||
            options->sampling.counts_waits);
}

static void poll_walker(struct session *session, uint64_t now)
{
    struct pipeline *pipeline = &session->pipeline;
    session->wants_walker |= is_walker_due(session, now);
    if (!session->wants_walker)
        return;
    // Ticks stay short while it loads, and has its first rules to learn.
    if (!pipeline->stacks.bpf.tables && session->sampler.options.unwind == UNWIND_BPF)
        pipeline->last_news_at = now;
    pipeline_use_bpf_tables(pipeline,
                            sampler_poll_walker(&session->sampler, pipeline->sees_vm_stack));
}

// Returns the milliseconds until the next.
static int tick(struct session *session, uint64_t now)
{
    bool is_growing = pipeline_tick(&session->pipeline, now);
    bool probes_waits = session->options->sampling.counts_waits && !session->sampler.sees_kernel;
    int interval = is_growing || probes_waits ? BUSY_TICK_MS : routine_tick(session, now);
    return now < session->pipeline.stacks.vm_sampled_at + HASTE ? MIN(interval, TICK_MS) : interval;
}

// A VM's own stack has to be read just after a sample that was copied, and its functions can be
// named only while they, and their process, last. Returns whether that takes constant looks.
static bool watch_vm_stacks(struct session *session, uint64_t now)
{
    struct rings *rings = &session->sampler.rings;
    const struct stacks *stacks = &session->pipeline.stacks;
    bool reads_late = now < stacks->read_late_at + HASTE;
    rings->tells_news = reads_late || (session->pipeline.sees_vm_stack && !stacks->bpf.tables);
    if (!stacks->bpf.tables && rings_tell_of_each(rings, session->sampler.options.stack_copy_size))
        return false;
    return reads_late || now < stacks->vm_news_at + HASTE;
}

static void follow(struct session *session)
{
    struct rings *rings = &session->sampler.rings;
    uint64_t now = session->start_time, next_tick = now;
    for (int timeout = 1; !ending_is_over(&session->ending, now);) {
        ending_wait(&session->ending, rings->tells_news ? rings->news_fd : -1, timeout);
        poll_walker(session, now);
        now = rings_drain(rings, handle_event, &session->pipeline);
        probes_drain(&session->pipeline.probes);
        if (now >= MIN(next_tick, MIN(session->next_write, session->next_rotation)))
            next_tick = now + (uint64_t)tick(session, now) * MILLISECOND;
        timeout =
            watch_vm_stacks(session, now) ? 1 : (int)((next_tick - now - 1) / MILLISECOND + 1);
        do_timed_work(session, now);
    }
}

static void finish(struct session *session)
{
    struct pipeline *pipeline = &session->pipeline;
    ending_stop_sampling(&session->ending);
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
    finish_file(session, session->ending.stop_time);
    sweep_run();
}

static void init_pipeline(struct session *session)
{
    const struct session_options *options = session->options;
    profile_init(&session->profile);
    pipeline_init(
        &session->pipeline, &session->profile,
        &(struct pipeline_options){
            .may_ask_vms = !options->no_set_up,
            .wants_set_up = options->full_set_up,
            .is_cpu_wide = is_cpu_wide(options),
            .chain_limit = (size_t)io_read_integer("/proc/sys/kernel/perf_event_max_stack", 127),
            .fixed_period = options->sampling.period,
            .event_by_id = &session->sampler.event_by_id,
            .details = options->details,
        });
    session->pipeline.stacks.kernel.may_look_up = true;
    struct tasks *tasks = &session->pipeline.tasks;
    for (uint32_t i = 0; i < options->sampling.event_count; i++) {
        const struct event_kind *kind = options->sampling.events[i];
        if (kind->type == EVENT_TYPE_VM) {
            tasks->vm_events |= 1U << kind->config;
            tasks->vm_event_rows[kind->config] = i + 1;
        }
    }
    for (size_t i = 0; i < options->jit_path_count; i++)
        vec_push(&tasks->named_files, (struct named_file){.path = options->jit_paths[i]});
}

static struct session_result record(struct session *session)
{
    struct launch *launch = &session->subject.launch;
    struct error error;
    init_pipeline(session);
    if (!start(session, &error)) {
        session->options->show_error(&error);
        bool could_not_run = launch->has_exited;
        launch_cancel(launch);
        return (struct session_result){.exit_status = could_not_run ? launch->exit_status
                                                                    : EXIT_RECORDER_FAILED};
    }
    follow(session);
    finish(session);
    return (struct session_result){
        .exit_status =
            session->has_failed ? EXIT_RECORDER_FAILED : ending_exit_status(&session->ending),
        .is_recorded = !session->has_failed,
        .still_running = launch->has_exited ? 0 : launch->pid,
        .has_lost_cgroup = session->options->cgroup && !subject_exists(&session->subject),
        .totals = progress_of(session, 0),
        .file_count = session->output.file_count,
    };
}

// The command is not to suffer for it, so it is waited for as after any other failure.
static void end_without_memory(struct session *session)
{
    // These hold most of the memory, and what follows needs a little.
    sampler_deinit(&session->sampler);
    profile_deinit(&session->profile);
    struct error error;
    error_set(&error, "out of memory. Raise the limit that `ulimit -v` shows, or use a machine "
                      "with more memory.");
    if (session->has_begun && session->output.path)
        error_set(&error,
                  "out of memory, so recording has stopped. %s holds what was written until now. "
                  "Raise the limit that `ulimit -v` shows, or use --rotate.",
                  session->output.path);
    fail(session, &error);
    if (session->has_begun) {
        recording_output_close(&session->output, false, &error);
        for (; !ending_is_over(&session->ending, clock_now()); check_duration(session, clock_now()))
            ending_wait(&session->ending, -1, CALM_TICK_MS);
    } else {
        launch_cancel(&session->subject.launch);
        if (session->output.path)
            recording_output_abandon(&session->output);
    }
    pipeline_abandon(&session->pipeline);
}

static struct session_result record_and_clean_up(struct session *session)
{
    ON_OUT_OF_MEMORY {
        end_without_memory(session);
        return (struct session_result){.exit_status = EXIT_RECORDER_FAILED};
    }
    struct session_result result = record(session);
    pipeline_deinit(&session->pipeline);
    sampler_deinit(&session->sampler);
    profile_deinit(&session->profile);
    return result;
}

struct session_result session_run(const struct session_options *options)
{
    struct session session = {
        .options = options,
        .output.options = options,
        .sampler.rings.helper_stop_fd = -1,
    };
    subject_init(&session.subject, options, &session.pipeline);
    ending_init(&session.ending, &session.subject, &session.signal_mask);
    struct session_result result = record_and_clean_up(&session);
    subject_deinit(&session.subject);
    ending_deinit(&session.ending);
    return result;
}
