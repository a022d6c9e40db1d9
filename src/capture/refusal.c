#include "capture/refusal.h"

#include "base/io.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/resource.h>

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
    struct rlimit files = {0};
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
        getrlimit(RLIMIT_NOFILE, &files);
        return error_set(error,
                         "sampling needs a file descriptor for each thread on each CPU, and "
                         "the limit is %llu. Raise it with `ulimit -n`.",
                         (unsigned long long)files.rlim_cur);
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
