#include "capture/breakpoints.h"

#include "base/io.h"
#include "capture/descriptors.h"
#include "target/procfs.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { RING_SIZE = 128 << 10, STACK_TOP = 32, ATTEMPTS = 8, SPARE_DESCRIPTORS = 64 };

bool breakpoints_open_rings(struct rings *rings, struct error *error)
{
    if (!rings_init(rings, RING_SIZE, error))
        return false;
    rings->layout.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    static const uint8_t arguments[] = {ARGUMENT_REGISTERS};
    for (size_t i = 0; i < ARRAY_LENGTH(arguments); i++)
        rings->layout.register_mask |= registers_perf_bit(arguments[i]);
    return true;
}

static int open_breakpoint(const struct rings *rings, uint64_t address, pid_t tid, int cpu)
{
    struct perf_event_attr attribute = perf_base_attribute();
    attribute.type = PERF_TYPE_BREAKPOINT;
    attribute.config = 0;
    attribute.bp_type = HW_BREAKPOINT_X;
    attribute.bp_addr = address;
    attribute.bp_len = BREAKPOINT_LENGTH;
    attribute.sample_period = 1;
    attribute.sample_type = rings->layout.sample_type;
    attribute.sample_regs_user = rings->layout.register_mask;
    attribute.sample_stack_user = STACK_TOP;
    attribute.sample_id_all = 1;
    // Other programs have other addresses, and need their own breakpoints.
    attribute.inherit = attribute.inherit_thread = attribute.remove_on_exec = 1;
    return perf_open(&attribute, tid, cpu);
}

// Returns 0 or an errno.
static int set_in_thread(struct breakpoints *breakpoints, const struct rings *rings, pid_t tid)
{
    for (size_t i = 0; i < MOST_BREAKPOINTS; i++) {
        vec_each (ring, &rings->all) {
            if (!breakpoints->addresses[i])
                break;
            int fd = open_breakpoint(rings, breakpoints->addresses[i], tid, ring->cpu);
            if (fd < 0)
                return errno == ESRCH ? 0 : errno;
            vec_push(&breakpoints->fds, fd);
            if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
                return errno;
        }
    }
    return 0;
}

static const char *explain(int number)
{
    switch (number) {
    case EAGAIN:
        return "it started threads faster than breakpoints could be set in them. Record again";
    case ENOSPC:
        return "a debugger or another recording is using its hardware breakpoints. End that first";
    case EMFILE:
        return "its threads need more descriptors than are left. Raise `ulimit -Hn`";
    case EACCES:
    case EPERM:
        return "setting hardware breakpoints in it was not permitted. Record as root";
    default:
        return "this machine has no hardware breakpoints, or its Linux is older than 5.13";
    }
}

const char *breakpoints_try(void)
{
    struct rings rings = {.layout.sample_type = PERF_SAMPLE_IP};
    AUTO_CLOSE int fd = open_breakpoint(&rings, (uintptr_t)breakpoints_try, 0, sched_getcpu());
    return fd < 0 ? explain(errno) : NULL;
}

// A thread that starts meanwhile may have inherited only some, so the whole attempt is repeated.
const char *breakpoints_set(struct breakpoints *breakpoints, const struct rings *rings, int process)
{
    thread_ids threads = {0};
    int failure = EAGAIN;
    for (int attempt = 0; attempt < ATTEMPTS && failure == EAGAIN; attempt++) {
        breakpoints_remove(breakpoints);
        procfs_list_threads(process, &threads);
        failure = 0;
        vec_each (tid, &threads)
            failure = failure ? failure : set_in_thread(breakpoints, rings, *tid);
        if (!failure && procfs_has_new_thread(process, &threads))
            failure = EAGAIN;
    }
    vec_deinit(&threads);
    if (!failure && !descriptors_are_spare(SPARE_DESCRIPTORS))
        failure = EMFILE;
    if (failure)
        breakpoints_remove(breakpoints);
    vec_each (fd, &breakpoints->fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
    return failure ? explain(failure) : NULL;
}

uint64_t breakpoints_remove(struct breakpoints *breakpoints)
{
    uint64_t total = 0;
    vec_each (fd, &breakpoints->fds) {
        uint64_t count;
        total += read(*fd, &count, sizeof count) == sizeof count ? count : 0;
        io_close(fd);
    }
    vec_deinit(&breakpoints->fds);
    return total;
}
