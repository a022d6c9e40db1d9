#include "pipeline/hazards.h"

#include "runtimes/common/programs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    GET_MDWE = 66,          // newer than the headers that jitscope builds with
    LEAST_ROOM = 64 << 20,  // a few times what a runtime writes as it starts
    FEWEST_FREE_FILES = 16, // on a file system that counts them
    LIKELY_PIDS = 64,       // after the recorder's own
};

static const char *examine_tmp(void)
{
    struct statvfs system;
    if (faccessat(AT_FDCWD, "/tmp", W_OK | X_OK, AT_EACCESS) != 0 || statvfs("/tmp", &system) != 0)
        return "/tmp cannot be written to";
    if ((system.f_blocks && system.f_bavail * system.f_frsize < LEAST_ROOM) ||
        (system.f_files && system.f_favail < FEWEST_FREE_FILES))
        return "/tmp has less than 64 MB free";
    return system.f_flag & ST_NOEXEC ? "/tmp is mounted with noexec" : NULL;
}

static bool is_anothers(const char *format, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, format, pid);
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid != geteuid();
}

static bool has_stale_file(void)
{
    for (pid_t pid = getpid(), end = pid + LIKELY_PIDS; pid < end; pid++) {
        if (is_anothers("/tmp/perf-%d.map", pid) || is_anothers("/tmp/jit-%d.dump", pid))
            return true;
    }
    return false;
}

static bool may_confine_itself(const struct command *command)
{
    static const char *const tools[] = {"unshare", "chroot",  "bwrap",    "firejail",
                                        "nsjail",  "prlimit", "ulimit -f"};
    for (size_t i = 0; i < ARRAY_LENGTH(tools); i++) {
        if (program_mentions(command, tools[i]))
            return true;
    }
    return false;
}

static const char *find_hazard_to_tmp(const struct command *command, bool is_requested)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return "`ulimit -f` limits the size of the file that it would write";
    // The recorder's own descriptors may have taken the place, but they close at the exec.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) != 0)
            return "a standard stream is closed, and its file would take that one's place";
    }
    const char *problem = examine_tmp();
    if (problem || is_requested)
        return problem;
    if (has_stale_file())
        return "another user has left a file in /tmp with a name that it may need (`--setup` "
               "takes that risk)";
    return may_confine_itself(command) ? "the command may change its own /tmp or its limits "
                                         "(`--setup` takes that risk)"
                                       : NULL;
}

struct hazards hazards_find(const struct command *command, bool is_requested)
{
    return (struct hazards){
        find_hazard_to_tmp(command, is_requested),
        prctl(GET_MDWE, 0, 0, 0, 0) > 0 ? "memory may not be both writable and executable here"
                                        : NULL,
    };
}
