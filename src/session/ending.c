#include "session/ending.h"

#include "base/clock.h"
#include "base/io.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

// How long a command that was asked to end may take to do so, and to write its last names.
#define COMMAND_GRACE (5 * SECOND)
#define DESCENDANT_GRACE (500 * MILLISECOND)
// Tools such as timeout(1) signal both the process and its group.
#define SIGNAL_ECHO (200 * MILLISECOND)

void ending_init(struct ending *ending, struct subject *subject, sigset_t *original)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGCHLD);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&handled, SIGHUP);
    // These two become errors from write().
    sigset_t blocked = handled;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    // Ctrl-\ is for the command: it makes a JVM print its threads.
    if (subject->options->command)
        sigaddset(&blocked, SIGQUIT);
    sigprocmask(SIG_BLOCK, &blocked, original);
    *ending =
        (struct ending){subject, .signal_fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK)};
}

void ending_deinit(struct ending *ending)
{
    io_close(&ending->signal_fd);
}

// Events other than samples still count, so that the command's last processes are tidied up after.
void ending_stop_sampling(struct ending *ending)
{
    if (!ending->stop_time)
        ending->stop_time = ending->subject->pipeline->tasks.ignore_samples_after = clock_now();
}

static void handle_signal(struct ending *ending, const struct signalfd_siginfo *info)
{
    if (ending->stop_signal) {
        ending->is_impatient |= clock_now() > ending->stop_time + SIGNAL_ECHO;
        return;
    }
    ending_stop_sampling(ending);
    ending->stop_signal = (int)info->ssi_signo;
    ending->asked_to_end_at = clock_now();
    // What comes from the terminal has reached the command already.
    if (info->ssi_code != SI_KERNEL)
        subject_signal(ending->subject, ending->stop_signal);
}

void ending_wait(struct ending *ending, int other_fd, int milliseconds)
{
    struct pollfd fds[] = {{ending->signal_fd, POLLIN, 0}, {other_fd, POLLIN, 0}};
    if (poll(fds, ARRAY_LENGTH(fds), milliseconds) <= 0 || !fds[0].revents)
        return;
    for (struct signalfd_siginfo info;
         read(ending->signal_fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo != SIGCHLD)
            handle_signal(ending, &info);
    }
}

void ending_run_out_of_time(struct ending *ending, uint64_t now)
{
    if (ending->asked_to_end_at)
        return;
    ending_stop_sampling(ending);
    ending->asked_to_end_at = now;
    subject_signal(ending->subject, SIGTERM);
}

bool ending_is_over(struct ending *ending, uint64_t now)
{
    struct subject *subject = ending->subject;
    if (!subject->options->command)
        return ending->stop_time;
    bool has_exited = launch_poll(&subject->launch);
    if (!ending->asked_to_end_at)
        return has_exited;
    uint64_t waited = now - MIN(now, ending->asked_to_end_at);
    return ending->is_impatient || waited > COMMAND_GRACE ||
           (has_exited && (!subject->pipeline->tasks.running.count || waited > DESCENDANT_GRACE));
}

int ending_exit_status(const struct ending *ending)
{
    const struct launch *launch = &ending->subject->launch;
    if (!ending->subject->options->command)
        return 0;
    if (!launch->has_exited)
        return ending->stop_signal ? 128 + ending->stop_signal : 0;
    // Dying of the SIGTERM that -d sent is what was asked for.
    bool ran_out_of_time = ending->asked_to_end_at && !ending->stop_signal;
    return ran_out_of_time && launch->exit_status == 128 + SIGTERM ? 0 : launch->exit_status;
}
