#include "capture/refusal.h"

#include "base/io.h"
#include "base/text.h"
#include "capture/descriptors.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>

#define CONTAINER_FIX                                                                              \
    "In a container, start it with `--cap-add PERFMON` (or SYS_ADMIN), or with a seccomp profile " \
    "that allows perf_event_open."

struct refusal_setting refusal_read_setting(void)
{
    return (struct refusal_setting){
        .paranoid = io_read_integer(SYSCTL_PARANOID, 2),
        .has_seccomp_filter = prctl(PR_GET_SECCOMP) > 0,
    };
}

static bool explain_denial(int number, pid_t task, struct refusal_setting setting,
                           struct error *error)
{
    if (task)
        return error_set(error,
                         "not permitted to profile process %d: it belongs to another user, "
                         "or has privileges that you lack. Run jitscope as that user, or "
                         "as root.",
                         task);
    if (setting.paranoid > 2 && !(number == EPERM && setting.has_seccomp_filter))
        return error_set(error,
                         "the kernel allows no profiling without privileges, because "
                         "kernel.perf_event_paranoid is %ld. Run "
                         "`sudo sysctl kernel.perf_event_paranoid=2`, or run jitscope as "
                         "root.",
                         setting.paranoid);
    return error_set(error,
                     "perf_event_open was refused (%s) by %s; kernel.perf_event_paranoid "
                     "is %ld. " CONTAINER_FIX,
                     strerror(number),
                     setting.has_seccomp_filter ? "a seccomp filter"
                                                : "a security module such as SELinux or AppArmor",
                     setting.paranoid);
}

bool refusal_explain(int number, const struct event_kind *kind, pid_t task,
                     struct refusal_setting setting, struct error *error)
{
    switch (number) {
    case EACCES:
    case EPERM:
        return explain_denial(number, task, setting, error);
    case ENOSYS:
        return error_set(error, "there is no perf_event_open here: a sandbox such as gVisor or a "
                                "seccomp filter hides it, or the kernel was built without "
                                "CONFIG_PERF_EVENTS. " CONTAINER_FIX);
    case ESRCH:
        return error_set(error, "there is no process %d. Check the id given to -p.", task);
    case EMFILE:
        return error_set(error,
                         "sampling needs several file descriptors for each CPU, and "
                         "the limit is %" PRIu64 ". Raise it with `ulimit -n`.",
                         descriptors_limit());
    default:
        break;
    }
    if (kind && kind->type == PERF_TYPE_HARDWARE)
        return error_set(error,
                         "cannot sample %s (%s): this machine has no such hardware counter, "
                         "as is usual in a virtual machine. Use -e cpu-clock, the default.",
                         kind->name, strerror(number));
    return error_set(error,
                     "the kernel refused perf_event_open%s%s: %s. jitscope needs Linux 4.18 "
                     "or later, with perf events.",
                     kind ? " for " : "", kind ? kind->name : "", strerror(number));
}

bool refusal_explain_cpu_wide(int number, const char *cgroup, struct error *error)
{
    struct refusal_setting setting = refusal_read_setting();
    if (number == EACCES || number == EPERM)
        return error_set(
            error,
            "not permitted to record %s: that takes CAP_PERFMON, or "
            "kernel.perf_event_paranoid at 0, and it is %ld. Run jitscope as root, or "
            "name your own processes with -p. In a container, add `--cap-add PERFMON`.",
            cgroup ? "a cgroup" : "the whole machine", setting.paranoid);
    if (cgroup && (number == ENOENT || number == EBADF))
        return error_set(error,
                         "perf events do not follow the hierarchy that %s is in. Give the line of "
                         "/proc/PID/cgroup that names perf_event, or else the one that starts "
                         "with 0::. If you did, and no controller was ever enabled there, write "
                         "+pids to the root's cgroup.subtree_control.",
                         cgroup);
    if (cgroup && number == EINVAL)
        return error_set(error, "this kernel cannot sample a cgroup: it was built without "
                                "CONFIG_CGROUP_PERF. Name the processes with -p.");
    return refusal_explain(number, NULL, 0, setting, error);
}

bool refusal_explain_thread_count(pid_t pid, size_t thread_count, size_t descriptor_count,
                                  struct error *error)
{
    return error_set(error,
                     "process %d has %s thread%s. Attaching takes a file descriptor for each on "
                     "each CPU, and the limit is %" PRIu64 ". Raise it with `ulimit -n %zu` (as "
                     "root, or with LimitNOFILE in a service), or use --cgroup or start the "
                     "program under jitscope: those take none for a thread.",
                     pid, text_count(thread_count).text, text_plural(thread_count),
                     descriptors_limit(), descriptor_count);
}
