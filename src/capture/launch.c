#include "capture/launch.h"

#include "base/io.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_whole(ssize_t result, size_t size)
{
    return result == (ssize_t)size;
}

__attribute__((noreturn)) static void run_child(int channel, char *const *arguments,
                                                char *const *environment, const sigset_t *mask)
{
    char go;
    if (is_whole(TEMP_FAILURE_RETRY(read(channel, &go, 1)), 1)) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvpe(arguments[0], arguments, environment);
        int number = errno;
        send(channel, &number, sizeof number, MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_FOUND);
}

bool launch_prepare(struct launch *launch, char *const *arguments, char *const *environment,
                    const sigset_t *signal_mask, struct error *error)
{
    *launch = (struct launch){.channel = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start %s: %s", arguments[0], strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], arguments, environment, signal_mask);
    }
    io_close(&ends[1]);
    if (pid < 0) {
        io_close(&ends[0]);
        return error_set(error, "cannot start %s: %s", arguments[0], strerror(errno));
    }
    launch->pid = pid;
    launch->channel = ends[0];
    // If the recorder's own parent ignored it, the command's status would be thrown away.
    signal(SIGCHLD, SIG_DFL);
    return true;
}

static bool reap(struct launch *launch, int flags)
{
    int status;
    if (!launch->has_exited &&
        TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, flags)) == launch->pid) {
        launch->has_exited = true;
        launch->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return launch->has_exited;
}

bool launch_release(struct launch *launch, const char *program_name, struct error *error)
{
    // A successful exec closes the channel without a word.
    int number = 0;
    send(launch->channel, "", 1, MSG_NOSIGNAL);
    bool failed =
        is_whole(TEMP_FAILURE_RETRY(read(launch->channel, &number, sizeof number)), sizeof number);
    io_close(&launch->channel);
    if (!failed)
        return true;
    reap(launch, 0);
    launch->exit_status = number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error_set(error, "cannot run %s: %s. %s", program_name, strerror(number),
                     number == ENOENT ? "Check its name and PATH, and any #! line."
                                      : "Check that it is an executable file.");
}

void launch_cancel(struct launch *launch)
{
    if (launch->channel < 0)
        return;
    io_close(&launch->channel);
    reap(launch, 0);
}

bool launch_poll(struct launch *launch)
{
    return reap(launch, WNOHANG);
}
