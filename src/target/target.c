#include "target/target.h"

#include "base/clock.h"
#include "base/io.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

void target_refresh_status(struct target *target)
{
    struct process_status status;
    if (procfs_read_status(target_directory(target), &status)) {
        target->inner_pid = status.inner_pid;
        target->credentials = status.credentials;
    } else if (!target->import && credentials_are_privileged(&target->credentials)) {
        target->credentials.is_guess = true; // it may have dropped them before it went
    }
}

bool target_refresh(struct target *target, struct target_roots *roots)
{
    if (target->import)
        return true;
    target_refresh_status(target);
    int root_fd = target_roots_find(roots, target_directory(target));
    if (root_fd >= 0)
        target->root_fd = root_fd;
    return root_fd >= 0;
}

bool target_may_own(const struct target *target, const struct stat *file)
{
    return target->import || file->st_uid == target->credentials.user || file->st_uid == 0;
}

bool target_postdates(const struct target *target, const struct stat *file)
{
    uint64_t written = clock_convert(CLOCK_REALTIME, clock_from_timespec(file->st_mtim));
    return written + clock_file_time_lag() < target->start_time;
}

bool target_read_blocked(const struct target *target, pid_t tid, struct registers *registers,
                         size_t size, struct buffer *stack)
{
    // `running`, or a system call's number and arguments, and then these two registers.
    char name[32];
    snprintf(name, sizeof name, "task/%d/syscall", tid);
    AUTO_BUFFER state = {0};
    procfs_read(target_directory(target), name, &state);
    uint64_t last[2] = {0};
    struct cursor words = cursor_over(buffer_span(&state));
    for (cursor_until(&words, ' '); cursor_peek(&words) == '0'; cursor_blanks(&words)) {
        last[0] = last[1];
        last[1] = cursor_hex(&words);
    }
    *registers = (struct registers){0};
    registers_set(registers, REGISTER_SP, last[0]);
    registers_set(registers, REGISTER_PC, last[1]);
    return last[0] && last[1] && target_read_memory(target, last[0], size, stack);
}

int target_connect(const struct target *target, const char *path)
{
    AUTO_CLOSE int path_fd = io_open_in_root(target->root_fd, path, O_PATH | O_NOFOLLOW);
    struct stat status;
    if (path_fd < 0 || fstat(path_fd, &status) != 0 || !S_ISSOCK(status.st_mode) ||
        !target_may_own(target, &status))
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", path_fd);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!credentials_connect(&target->credentials, fd, &address) ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != target->pid)
        return -1;
    return io_take(&fd);
}
