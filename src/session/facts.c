#include "session/facts.h"

#include "base/io.h"
#include "base/text.h"
#include "capture/refusal.h"
#include "profile/skid.h"

#include <inttypes.h>

enum { FEWEST_MISSED = 100 }; // samples, since fewer say nothing about a profile

void facts_describe_target(struct profile *profile, char *const *command,
                           const thread_ids *attached)
{
    AUTO_BUFFER text = {0};
    for (char *const *word = command; word && *word; word++) {
        buffer_format(&text, "%s", text.count ? " " : "");
        text_append_shell_word(&text, span_of(*word));
    }
    vec_each (pid, attached) {
        AUTO_BUFFER name = {0};
        AUTO_CLOSE int process = procfs_open(*pid);
        procfs_read_thread_name(process, *pid, &name);
        buffer_format(&text, "%s%s (process %d)", text.count ? ", " : "", buffer_text(&name), *pid);
    }
    profile_set_fact(profile, FACT_COMMAND, 0, buffer_text(&text));
}

void facts_describe_cpu_wide_target(struct profile *profile, const char *cgroup)
{
    AUTO_BUFFER text = {0};
    buffer_format(&text, cgroup ? "cgroup %s" : "the whole machine", cgroup);
    profile_set_fact(profile, FACT_COMMAND, 0, buffer_text(&text));
}

void facts_describe_unwinding(struct profile *profile, const struct sampler *sampler)
{
    profile_set_fact(profile, FACT_UNWIND, 0, unwind_mode_names[sampler->options.unwind]);
    if (sampler->why_not_bpf.message[0])
        profile_set_fact(profile, FACT_WHY_NOT_BPF, 0, sampler->why_not_bpf.message);
}

void facts_describe_sampling(struct profile *profile, const struct sampler *sampler,
                             const struct sampling_options *asked)
{
    const struct sampling_options *granted = &sampler->options;
    if (granted->counts_waits)
        profile_set_fact(profile, FACT_WALL, 1, "");
    bool from_copies = granted->unwind != UNWIND_FRAME_POINTERS;
    profile_set_fact(profile, FACT_WRITER, 0, "jitscope " JITSCOPE_VERSION);
    profile_set_fact(profile, FACT_ARCH, 0, arch_of_host()->name);
    facts_describe_unwinding(profile, sampler);
    profile_set_fact(profile, FACT_FREQUENCY, granted->period ? 0 : granted->frequency, "");
    profile_set_fact(profile, FACT_STACK_COPY, from_copies ? granted->stack_copy_size : 0, "");
    for (size_t i = 0; i < granted->event_count; i++) {
        const struct event_kind *kind = granted->events[i];
        struct profile_event event = {.name = profile_string(profile, span_of(kind->name))};
        event.unit = profile_string(profile, span_of(event_kind_unit(kind)));
        vec_push(&profile->events, event);
        if (event_skids(kind->type, kind->config, false))
            skid_note_event(profile, &event);
    }
    if (!sampler->sees_kernel)
        profile_warn(profile, WARNING_NO_KERNEL,
                     "Time in the kernel was left out, because kernel.perf_event_paranoid is %ld. "
                     "To include it, record as root or run "
                     "`sudo sysctl kernel.perf_event_paranoid=1`.",
                     refusal_read_setting().paranoid);
    if (!granted->period && granted->frequency < asked->frequency)
        profile_warn(profile, "frequency",
                     "Sampled at %" PRIu64 " Hz rather than %" PRIu64 ", the most that "
                     "kernel.perf_event_max_sample_rate allows. Raise that, or lower -F.",
                     granted->frequency, asked->frequency);
}

void facts_check_coverage(const struct pipeline *pipeline, const struct sampler *sampler,
                          uint64_t cpu_time)
{
    int cpu = sampler_find_missed_cpu(sampler);
    if (cpu >= 0)
        profile_warn(pipeline->profile, "offline CPU",
                     "CPU %d was not sampled, because it came online after the recording began. "
                     "Record again.",
                     cpu);
    const struct thread_ends *ends = &pipeline->thread_ends;
    uint64_t missing = cpu_time - MIN(cpu_time, pipeline->first_event_weight + ends->restored);
    // Where other causes have warnings of their own, only the threads' lifetimes tell.
    bool has_other_cause =
        !sampler->sees_kernel || pipeline->lost_count || pipeline->throttle_count;
    uint64_t unsampled = has_other_cause ? MIN(missing, ends->unsampled) : missing;
    if (!ends->period || unsampled <= cpu_time / 20 || unsampled < FEWEST_MISSED * ends->period)
        return;
    profile_warn(pipeline->profile, "brief threads", "%s of the CPU time has no samples, %s",
                 text_percent(unsampled, cpu_time).text,
                 ends->unsampled >= unsampled / 2
                     ? "because threads or processes lived for less than one sampling period. "
                       "Raise -F."
                     : "as happens when a virtual machine is paused, or a timer fires late. Shares "
                       "are right unless that falls on some code more than on the rest.");
}
