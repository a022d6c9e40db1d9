#include "capture/sampler.h"

#include "base/clock.h"
#include "base/io.h"
#include "capture/descriptors.h"
#include "capture/refusal.h"
#include "target/procfs.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    // Positions in perf_event_attr's flags that are newer than the headers jitscope builds with.
    BIT_DEFER_CALLCHAIN = 38,
    BIT_DEFER_OUTPUT = 39,
    FEWEST_COPIES_IN_RING = 32,
    ATTACH_ATTEMPTS = 4,
    FEWEST_DESCRIPTORS_FOR_FILES = 64,
    AMPLE_DESCRIPTORS_FOR_FILES = 1024,
};

static void set_flag(struct perf_event_attr *attribute, unsigned bit)
{
    char *flags = (char *)&attribute->read_format + sizeof attribute->read_format;
    flags[bit / 8] = (char)(flags[bit / 8] | 1 << bit % 8);
}

uint64_t sampling_period(const struct sampling_options *options)
{
    return options->period ? options->period : SECOND / options->frequency;
}

// A switch happens in the kernel, so it can be sampled only where that can.
static size_t opened_count(const struct sampler *sampler)
{
    return sampler->options.event_count + (sampler->options.counts_waits && sampler->sees_kernel);
}

static struct perf_event_attr make_attribute(const struct sampler *sampler, size_t index)
{
    const struct sampling_options *options = &sampler->options;
    struct perf_event_attr attribute = perf_base_attribute();
    bool is_switch = index == options->event_count;
    attribute.type = is_switch ? PERF_TYPE_SOFTWARE : options->events[index]->type;
    attribute.config = is_switch ? PERF_COUNT_SW_CONTEXT_SWITCHES : options->events[index]->config;
    if (attribute.type == EVENT_TYPE_VM) {
        attribute.type = PERF_TYPE_SOFTWARE;
        attribute.config = PERF_COUNT_SW_DUMMY;
    }
    attribute.freq = !is_switch && !options->period;
    attribute.sample_period = is_switch         ? 1
                              : options->period ? options->period
                                                : options->frequency;
    attribute.inherit = 1;
    attribute.sample_id_all = 1;
    attribute.exclude_kernel = attribute.exclude_callchain_kernel = !sampler->sees_kernel;
    attribute.read_format = sampler->counts_lost ? FORMAT_LOST : 0;
    attribute.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                            PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
    // Asking for a fixed period would make the kernel sample every software event.
    if (!options->period)
        attribute.sample_type |= PERF_SAMPLE_PERIOD;
    if (options->unwind != UNWIND_FRAME_POINTERS) {
        // Only the chain shows the callers of code that has switched stacks, unless BPF does.
        attribute.exclude_callchain_user = options->unwind != UNWIND_DWARF;
        attribute.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attribute.sample_regs_user = registers_perf_mask();
        attribute.sample_stack_user = options->stack_copy_size;
    } else if (HAS_LINK_REGISTER) {
        attribute.sample_type |= PERF_SAMPLE_REGS_USER;
        attribute.sample_regs_user = registers_perf_bit(REGISTER_RETURN);
    }
    if (sampler->defers_chains)
        set_flag(&attribute, BIT_DEFER_CALLCHAIN);
    // The first event also carries what is not a sample.
    if (index == 0) {
        attribute.mmap = attribute.mmap2 = 1;
        attribute.comm = attribute.comm_exec = attribute.task = 1;
        attribute.context_switch = options->counts_waits;
        attribute.build_id = sampler->has_build_ids;
        if (sampler->defers_chains)
            set_flag(&attribute, BIT_DEFER_OUTPUT);
    }
    return attribute;
}

static bool give_up(bool *feature)
{
    bool had = *feature;
    *feature = false;
    return had;
}

// Tries an event on the recorder itself, giving up features, newest first, until it opens.
static bool probe(struct sampler *sampler, size_t index, struct error *error)
{
    for (;;) {
        struct perf_event_attr attribute = make_attribute(sampler, index);
        AUTO_CLOSE int fd = perf_open(&attribute, 0, sampler->rings.all.items[0].cpu);
        if (fd >= 0)
            return true;
        int number = errno;
        bool can_retry = false;
        if (number == EACCES || number == EPERM)
            can_retry = give_up(&sampler->sees_kernel);
        else if (number == EINVAL && index == 0)
            can_retry = give_up(&sampler->defers_chains) || give_up(&sampler->counts_lost) ||
                        give_up(&sampler->has_build_ids);
        if (!can_retry)
            return refusal_explain(number, sampler->options.events[index], 0,
                                   refusal_read_setting(), error);
    }
}

size_t sampler_wanted_ring_size(const struct sampling_options *options)
{
    bool is_fast = options->frequency > 2000 || options->counts_waits;
    if (options->unwind == UNWIND_FRAME_POINTERS)
        return is_fast ? 2 << 20 : 512 << 10;
    return is_fast ? 16 << 20 : 4 << 20;
}

static bool choose_walker(struct sampler *sampler, struct error *error)
{
    enum unwind_mode *mode = &sampler->options.unwind;
    if (*mode != UNWIND_AUTO && *mode != UNWIND_BPF)
        return true;
    struct error *why_not = &sampler->why_not_bpf;
    bool is_required = *mode == UNWIND_BPF;
    *mode = UNWIND_BPF;
    bool is_ready = bpf_walker_init(&sampler->walker, &sampler->rings,
                                    sampler->options.stack_copy_size, why_not);
    sampler->walker.is_small = !sampler->options.is_cpu_wide;
    if (is_ready && is_required)
        bpf_walker_add_vm_stacks(&sampler->walker);
    if (is_ready && (!is_required || bpf_walker_wait(&sampler->walker, why_not)))
        return true;
    bpf_walker_deinit(&sampler->walker);
    *mode = UNWIND_DWARF;
    return !is_required ||
           error_set(error, "--unwind bpf cannot work here: %.900s. Use --unwind dwarf.",
                     why_not->message);
}

struct bpf_tables *sampler_poll_walker(struct sampler *sampler, bool sees_vm_stack)
{
    if (sampler->options.unwind != UNWIND_BPF)
        return NULL;
    if (sees_vm_stack)
        bpf_walker_add_vm_stacks(&sampler->walker);
    if (!bpf_walker_is_settled(&sampler->walker))
        return NULL;
    if (bpf_walker_wait(&sampler->walker, &sampler->why_not_bpf))
        return sampler->walker.tables;
    sampler->options.unwind = UNWIND_DWARF;
    return NULL;
}

bool sampler_init(struct sampler *sampler, const struct sampling_options *options,
                  struct error *error)
{
    *sampler = (struct sampler){
        .options = *options,
        .sees_kernel = true,
        .defers_chains = options->unwind == UNWIND_FRAME_POINTERS && !options->no_deferred_chains &&
                         !options->counts_waits,
        .counts_lost = true,
        .has_build_ids = true,
    };
    if (!rings_init(&sampler->rings, sampler_wanted_ring_size(options), error))
        return false;
    struct sampling_options *granted = &sampler->options;
    long highest_rate = io_read_integer(SYSCTL_MAX_RATE, 100000);
    granted->frequency = MIN(granted->frequency, (uint64_t)highest_rate);
    if (!granted->stack_copy_size)
        granted->stack_copy_size = (uint32_t)(sampler->rings.size / FEWEST_COPIES_IN_RING);
    granted->stack_copy_size = (uint32_t)MIN(
        granted->stack_copy_size, MIN(sampler->rings.size / 4, (size_t)LARGEST_STACK_COPY));

    for (size_t index = 0; index < granted->event_count; index++) {
        if (!probe(sampler, index, error))
            return false;
    }
    struct perf_event_attr attribute = make_attribute(sampler, 0);
    sampler->rings.layout.sample_type = attribute.sample_type;
    sampler->rings.layout.register_mask = attribute.sample_regs_user;
    if (!choose_walker(sampler, error))
        return false;
    rings_start_helper(&sampler->rings);
    return true;
}

static void close_events_from(struct sampler *sampler, size_t first)
{
    while (sampler->fds.count > first)
        io_close(&sampler->fds.items[--sampler->fds.count]);
}

void sampler_deinit(struct sampler *sampler)
{
    close_events_from(sampler, 0);
    vec_deinit(&sampler->fds);
    map_deinit(&sampler->event_by_id);
    bpf_walker_deinit(&sampler->walker);
    rings_deinit(&sampler->rings);
}

// Takes over `fd`, which may be -1.
static bool connect_event(struct sampler *sampler, int fd, size_t index, const struct ring *ring)
{
    uint64_t id;
    if (fd < 0)
        return false;
    vec_push(&sampler->fds, fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return false;
    uint32_t number = index == sampler->options.event_count ? SWITCH_EVENT : (uint32_t)index + 1;
    map_set(&sampler->event_by_id, id, number);
    // Without it, the event's samples are merely all copies.
    if (sampler->options.unwind == UNWIND_BPF)
        bpf_walker_attach(&sampler->walker, fd, number);
    return true;
}

// An inherited event can only be read through a ring if it is bound to one CPU.
static bool open_on_thread(struct sampler *sampler, pid_t tid, bool from_exec)
{
    for (size_t index = 0; index < opened_count(sampler); index++) {
        struct perf_event_attr attribute = make_attribute(sampler, index);
        attribute.enable_on_exec = from_exec;
        vec_each (ring, &sampler->rings.all) {
            if (!connect_event(sampler, perf_open(&attribute, tid, ring->cpu), index, ring))
                return false;
        }
    }
    return true;
}

// `cgroup_fd` is -1 for every task.
static bool open_on_cpus(struct sampler *sampler, int cgroup_fd)
{
    for (size_t index = 0; index < opened_count(sampler); index++) {
        struct perf_event_attr attribute = make_attribute(sampler, index);
        attribute.inherit = 0;
        // Only the clocks take notice of this, and some counters refuse it.
        attribute.exclude_idle = index < sampler->options.event_count &&
                                 event_kind_is_clock(sampler->options.events[index]);
        vec_each (ring, &sampler->rings.all) {
            int fd = cgroup_fd < 0 ? perf_open(&attribute, -1, ring->cpu)
                                   : perf_open_on_cgroup(&attribute, cgroup_fd, ring->cpu);
            // Only an event that follows a thread can wait for a CPU to come online.
            if (fd < 0 && errno == ENODEV)
                ring->is_unused = true;
            else if (!connect_event(sampler, fd, index, ring))
                return false;
        }
    }
    return sampler->fds.count;
}

int sampler_find_missed_cpu(const struct sampler *sampler)
{
    cpu_list online = {0};
    cpu_list_read("online", &online);
    int missed = -1;
    vec_each (cpu, &online) {
        bool is_covered = false;
        vec_each (ring, &sampler->rings.all)
            is_covered |= ring->cpu == *cpu && !ring->is_unused;
        missed = is_covered ? missed : *cpu;
    }
    vec_deinit(&online);
    return missed;
}

bool sampler_follow_cgroup(struct sampler *sampler, int cgroup_fd, const char *name,
                           struct error *error)
{
    return open_on_cpus(sampler, cgroup_fd) || refusal_explain_cpu_wide(errno, name, error);
}

bool sampler_follow_machine(struct sampler *sampler, struct error *error)
{
    return open_on_cpus(sampler, -1) || refusal_explain_cpu_wide(errno, NULL, error);
}

bool sampler_follow_launch(struct sampler *sampler, pid_t pid, struct error *error)
{
    if (open_on_thread(sampler, pid, true))
        return true;
    int number = errno;
    return refusal_explain(number, NULL, pid, refusal_read_setting(), error);
}

// A thread that starts meanwhile may or may not have inherited events, and opening a second set
// would count it twice. So the whole attempt is repeated.
bool sampler_follow_running(struct sampler *sampler, pid_t pid, struct error *error)
{
    size_t first_fd = sampler->fds.count;
    AUTO_CLOSE int process = procfs_open(pid);
    thread_ids threads = {0};
    int failure = 0;
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS && !failure; attempt++) {
        close_events_from(sampler, first_fd);
        procfs_list_threads(process, &threads);
        vec_each (tid, &threads) {
            if (!failure && !open_on_thread(sampler, *tid, false) && errno != ESRCH)
                failure = errno;
        }
        if (!procfs_has_new_thread(process, &threads))
            break;
    }
    size_t thread_count = threads.count;
    vec_deinit(&threads);
    if (failure == EMFILE || (!failure && !descriptors_are_spare(FEWEST_DESCRIPTORS_FOR_FILES))) {
        size_t each = sampler->rings.all.count * opened_count(sampler);
        close_events_from(sampler, first_fd);
        return refusal_explain_thread_count(
            pid, thread_count, first_fd + (thread_count + 2) * each + AMPLE_DESCRIPTORS_FOR_FILES,
            error);
    }
    if (!failure && sampler->fds.count == first_fd)
        failure = ESRCH;
    return !failure || refusal_explain(failure, NULL, pid, refusal_read_setting(), error);
}

void sampler_start(struct sampler *sampler)
{
    vec_each (fd, &sampler->fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

void sampler_stop(struct sampler *sampler)
{
    vec_each (fd, &sampler->fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct sampler_totals sampler_read_totals(const struct sampler *sampler)
{
    struct sampler_totals totals = {.lost = bpf_walker_count_lost(&sampler->walker)};
    vec_each (fd, &sampler->fds) {
        struct {
            uint64_t count, lost;
        } values = {0};
        uint64_t id;
        if (read(*fd, &values, sizeof values) <= 0 || ioctl(*fd, PERF_EVENT_IOC_ID, &id) != 0)
            continue;
        totals.first_event_count += map_get(&sampler->event_by_id, id) == 1 ? values.count : 0;
        totals.lost += values.lost;
    }
    return totals;
}
