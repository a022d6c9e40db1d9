#include "capture/survey.h"

#include "base/io.h"
#include "base/text.h"
#include "capture/breakpoints.h"
#include "capture/cgroup.h"
#include "capture/descriptors.h"
#include "capture/privileges.h"
#include "capture/refusal.h"
#include "symbols/kernel_symbols.h"
#include "target/process_handle.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#define AS_ROOT "Run jitscope as root"
#define PERFMON_FIX                                                                                \
    AS_ROOT ", or give it CAP_PERFMON (`--cap-add PERFMON` in a container), or run "               \
            "`sudo sysctl kernel.perf_event_paranoid=%d`."

enum { FREQUENCY = 999, MANY_THREADS = 2000, DESCRIPTORS_FOR_FILES = 128 };

// What the checks share.
struct trial {
    struct error refusal; // if the sampler did not open
    struct sampler sampler;
    struct sampling_options asked;
    bool defers_chains, can_use_bpf;
    long paranoid;
};

// Takes over `detail` and `fix`.
static struct survey_check make_check(enum availability availability, char *detail, char *fix)
{
    return (struct survey_check){.availability = availability, .detail = detail, .fix = fix};
}

#define YES(...) make_check(AVAILABLE, memory_format(__VA_ARGS__), NULL)

static struct survey_check check_perf_events(struct trial *trial)
{
    if (!trial->refusal.message[0])
        return YES("Commands and running processes can be sampled, at up to %s Hz.",
                   text_count((uint64_t)io_read_integer(SYSCTL_MAX_RATE, 100000)).text);
    // A refusal is a sentence with the cause, and then the fix.
    const char *cause = trial->refusal.message, *end = strstr(cause, ". ");
    return make_check(
        UNAVAILABLE,
        memory_format("Sampling fails: %.*s", (int)(end ? end + 1 - cause : INT16_MAX), cause),
        end ? memory_format("%s", end + 2) : NULL);
}

static struct survey_check check_kernel_frames(struct trial *trial)
{
    if (trial->sampler.sees_kernel)
        return YES("Time in the kernel is sampled too.");
    return make_check(
        UNAVAILABLE,
        memory_format("Time in the kernel is left out: kernel.perf_event_paranoid is %ld.",
                      trial->paranoid),
        memory_format(PERFMON_FIX, 1));
}

static struct survey_check check_kernel_names(struct trial *trial)
{
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols symbols = {0};
    if (io_read_file("/proc/kallsyms", &symbols.text))
        kernel_symbols_parse(&symbols);
    if (symbols.index.symbols.count)
        return YES("/proc/kallsyms names the kernel's functions.");
    long restriction = io_read_integer("/proc/sys/kernel/kptr_restrict", 0);
    char *detail = memory_format("/proc/kallsyms gives no addresses.");
    if (restriction > 1)
        return make_check(
            UNAVAILABLE, detail,
            memory_format("Run `sudo sysctl kernel.kptr_restrict=1`, and jitscope as root."));
    return make_check(
        UNAVAILABLE, detail,
        memory_format(AS_ROOT ", or give it CAP_SYSLOG, or run `sudo sysctl%s%s`.",
                      restriction ? " kernel.kptr_restrict=0" : "",
                      trial->paranoid > 1 || !restriction ? " kernel.perf_event_paranoid=1" : ""));
}

static struct survey_check check_hardware_counters(struct trial *trial)
{
    struct perf_event_attr attribute = perf_base_attribute();
    attribute.type = PERF_TYPE_HARDWARE;
    attribute.config = PERF_COUNT_HW_CPU_CYCLES;
    attribute.freq = 1;
    attribute.sample_freq = trial->sampler.options.frequency;
    AUTO_CLOSE int fd = perf_open(&attribute, 0, -1);
    if (fd >= 0)
        return YES("-e cycles works.");
    return make_check(
        UNAVAILABLE, memory_format("-e cycles fails. The default, cpu-clock, needs no counter."),
        memory_format("Use a physical machine, or a virtual one that is given a PMU."));
}

static struct survey_check check_bpf(struct trial *trial)
{
    struct error why_not;
    trial->can_use_bpf = bpf_walker_can_load(&trial->sampler.rings, &why_not);
    if (trial->can_use_bpf)
        return YES("Stacks are unwound in the kernel, which costs the least.");
    bool has_rights = privileges_include(CAP_SYS_ADMIN) ||
                      (privileges_include(CAP_BPF) && privileges_include(CAP_PERFMON));
    return make_check(
        UNAVAILABLE, memory_format("Stacks are copied instead, since %s.", why_not.message),
        memory_format(has_rights ? "Use a build with clang and libbpf, on Linux 5.10 or later with "
                                   "BTF, where no seccomp filter or lockdown forbids bpf()."
                                 : AS_ROOT ", or give it CAP_BPF and CAP_PERFMON."));
}

static struct survey_check check_deferred_chains(struct trial *trial)
{
    if (trial->defers_chains)
        return YES("--unwind fp reaches 510 frames.");
    return make_check(UNAVAILABLE,
                      memory_format("--unwind fp stops at %ld frames. The other modes go deeper.",
                                    io_read_integer("/proc/sys/kernel/perf_event_max_stack", 127)),
                      memory_format("Use a newer kernel, or raise kernel.perf_event_max_stack."));
}

static struct survey_check check_process_memory(struct trial *trial)
{
    (void)trial;
    int failure = privileges_try_reading_child();
    long scope = io_read_integer("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (failure)
        return make_check(UNAVAILABLE,
                          memory_format("No process can be read (%s), so interpreted frames and "
                                        "code listed only for debuggers have no names.",
                                        strerror(failure)),
                          memory_format(scope > 1
                                            ? "Run `sudo sysctl kernel.yama.ptrace_scope=1`."
                                            : "Allow process_vm_readv in the seccomp profile, or "
                                              "add `--cap-add SYS_PTRACE` in a container."));
    if (privileges_include(CAP_SYS_PTRACE))
        return YES("Any process's code and runtime tables can be read.");
    return make_check(
        PARTLY_AVAILABLE,
        memory_format(scope ? "Only commands that jitscope starts can be read. With -p, "
                              "interpreted frames have no names."
                            : "Only your own processes can be read."),
        memory_format(AS_ROOT ", or give it CAP_SYS_PTRACE%s.",
                      scope ? ", or run `sudo sysctl kernel.yama.ptrace_scope=0`" : ""));
}

static struct survey_check check_locked_memory(struct trial *trial)
{
    const struct sampler *sampler = &trial->sampler;
    size_t wanted = sampler_wanted_ring_size(&trial->asked), size = sampler->rings.size;
    if (size == wanted)
        return YES("Each CPU gets its full buffer of %zu KiB.", size >> 10);
    size_t needed = (wanted + (size_t)getpagesize()) * sampler->rings.all.count;
    return make_check(
        PARTLY_AVAILABLE,
        memory_format("Each CPU's buffer is %zu KiB of %zu, and stack copies are %s bytes.",
                      size >> 10, wanted >> 10, text_count(sampler->options.stack_copy_size).text),
        memory_format("Raise `ulimit -l` to %zu, or give jitscope CAP_IPC_LOCK.", needed >> 10));
}

static struct survey_check check_open_files(struct trial *trial)
{
    uint64_t limit = descriptors_limit();
    uint64_t cpus = trial->sampler.rings.all.count;
    cpus = cpus ? cpus : (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    uint64_t reserved = DESCRIPTORS_FOR_FILES + 2 * cpus;
    uint64_t threads = (limit - MIN(limit, reserved)) / cpus;
    char *detail = memory_format("The limit is %s, enough for -p on about %s threads.",
                                 text_count(limit).text, text_count(threads).text);
    if (threads >= MANY_THREADS)
        return make_check(AVAILABLE, detail, NULL);
    return make_check(PARTLY_AVAILABLE, detail,
                      memory_format("Raise the hard limit with `ulimit -n %" PRIu64
                                    "` as root, or with "
                                    "LimitNOFILE in a service.",
                                    MANY_THREADS * cpus + reserved));
}

// Trying it would sample other people's processes, so this goes by the kernel's rule.
static struct survey_check check_cpu_wide(const struct trial *trial, const char *what)
{
    if (trial->paranoid > 0 && !privileges_include(CAP_PERFMON) &&
        !privileges_include(CAP_SYS_ADMIN))
        return make_check(
            UNAVAILABLE,
            memory_format("Not permitted: kernel.perf_event_paranoid is %ld.", trial->paranoid),
            memory_format(PERFMON_FIX, 0));
    if (!privileges_include(CAP_SYS_PTRACE))
        return make_check(
            PARTLY_AVAILABLE,
            memory_format("%s can be sampled, but other users' processes lack names.", what),
            memory_format(AS_ROOT ", with CAP_SYS_PTRACE."));
    if (!privileges_show_all_processes())
        return make_check(
            PARTLY_AVAILABLE,
            memory_format("%s can be sampled, but only this pid namespace is seen.", what),
            memory_format("Run jitscope on the host, or in a container with `--pid=host`."));
    return YES("%s can be sampled.", what);
}

static struct survey_check check_cgroup(struct trial *trial)
{
    AUTO_BUFFER mount_point = {0};
    if (!cgroup_find_hierarchy(&mount_point))
        return make_check(UNAVAILABLE,
                          memory_format("No hierarchy that perf events follow is mounted."),
                          memory_format("Mount cgroup2, usually on /sys/fs/cgroup."));
    AUTO_BUFFER what = {0};
    buffer_format(&what, "Any cgroup in %s", buffer_text(&mount_point));
    return check_cpu_wide(trial, buffer_text(&what));
}

static struct survey_check check_machine(struct trial *trial)
{
    return check_cpu_wide(trial, "The whole machine");
}

static struct survey_check check_jit_events(struct trial *trial)
{
    (void)trial;
    const char *why_not = breakpoints_try();
    if (!why_not)
        return YES("Hardware breakpoints can watch a runtime's deoptimisations and pauses.");
    return make_check(UNAVAILABLE, memory_format("Setting a breakpoint fails: %s.", why_not),
                      memory_format("Use Linux 5.13 or later, on a machine that has them."));
}

static struct survey_check check_kernel(struct trial *trial)
{
    (void)trial;
    struct utsname system = {0};
    uname(&system);
    if (process_handle_can_signal())
        return YES("This is Linux %s on %s. Recording takes 5.1, and --unwind bpf 5.10 with BTF.",
                   system.release, system.machine);
    return make_check(PARTLY_AVAILABLE,
                      memory_format("Linux %s cannot signal a process safely, so -d and SIGTERM do "
                                    "not end a command.",
                                    system.release),
                      memory_format("Use Linux 5.1 or later."));
}

static const struct {
    const char *name, *title;
    struct survey_check (*run)(struct trial *trial);
    bool needs_perf_events;
} checks[] = {
    {"perf_events", "Perf events", check_perf_events, false},
    {"kernel_frames", "Kernel frames", check_kernel_frames, true},
    {"kernel_names", "Kernel names", check_kernel_names, false},
    {"hardware_counters", "Hardware counters", check_hardware_counters, true},
    {"bpf", "BPF", check_bpf, true},
    {"deferred_chains", "Deferred chains", check_deferred_chains, true},
    {"process_memory", "Process memory", check_process_memory, false},
    {"locked_memory", "Locked memory", check_locked_memory, true},
    {"open_files", "Open files", check_open_files, false},
    {"cgroup", "record --cgroup", check_cgroup, true},
    {"all_cpus", "record -a", check_machine, true},
    {"jit_events", "--jit-events", check_jit_events, true},
    {"kernel", "Kernel", check_kernel, false},
};

// These are the very steps that a recording begins with.
static bool open_sampler(struct trial *trial)
{
    trial->asked = (struct sampling_options){
        .events = {event_kind_find("cpu-clock", &trial->refusal)},
        .event_count = 1,
        .frequency = FREQUENCY,
        .unwind = UNWIND_FRAME_POINTERS,
    };
    trial->defers_chains = sampler_init(&trial->sampler, &trial->asked, &trial->refusal) &&
                           trial->sampler.defers_chains;
    sampler_deinit(&trial->sampler);
    trial->refusal.message[0] = '\0';
    trial->asked.unwind = UNWIND_DWARF;
    return sampler_init(&trial->sampler, &trial->asked, &trial->refusal);
}

void survey_init(struct survey *survey)
{
    descriptors_raise_limit();
    struct trial trial = {.paranoid = refusal_read_setting().paranoid};
    *survey = (struct survey){.can_record = open_sampler(&trial)};
    for (size_t i = 0; i < ARRAY_LENGTH(checks); i++) {
        struct survey_check check =
            survey->can_record || !checks[i].needs_perf_events
                ? checks[i].run(&trial)
                : make_check(UNAVAILABLE, memory_format("Needs perf events."), NULL);
        check.name = checks[i].name;
        check.title = checks[i].title;
        vec_push(&survey->checks, check);
    }
    survey->unwind = trial.can_use_bpf ? UNWIND_BPF : UNWIND_DWARF;
    sampler_deinit(&trial.sampler);
}

void survey_deinit(struct survey *survey)
{
    vec_each (check, &survey->checks) {
        free(check->detail);
        free(check->fix);
    }
    vec_deinit(&survey->checks);
}
