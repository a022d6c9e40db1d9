// A handle reaches its own program, and neither a later one nor a later owner of the pid.
#include "base/clock.h"
#include "base/io.h"
#include "formats/proc_maps.h"
#include "target/process_handle.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum history { NEVER_OPENED, STILL_OPEN, OPENED_AND_CLOSED, HISTORY_COUNT };

struct child {
    pid_t pid;
    int input, output;
};

struct reach {
    enum read_status memory;
    bool reads_maps, signals, was_killed;
};

// It runs `cat` when it gets a byte. `pid` is the one to give it, or 0 for any.
static struct child start_child(pid_t pid)
{
    int input[2], output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
        abort();
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    pid = pid ? (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments) : fork();
    if (pid == 0) {
        close(input[1]);
        if (dup2(input[0], 0) == 0 && dup2(output[1], 1) == 1 && read(0, &(char){0}, 1) == 1)
            execlp("cat", "cat", NULL);
        _exit(0);
    }
    close(input[0]);
    close(output[1]);
    return (struct child){pid, input[1], output[0]};
}

static void run_another_program(struct child child)
{
    assert_int_equal(write(child.input, "ab", 2), 2);
    assert_int_equal(read(child.output, &(char){0}, 1), 1);
}

// Returns whether a signal ended it.
static bool end_child(struct child child)
{
    close(child.input);
    close(child.output);
    int status;
    return waitpid(child.pid, &status, 0) == child.pid && WIFSIGNALED(status);
}

static uint64_t find_vdso(pid_t pid)
{
    AUTO_FREE char *path = memory_format("/proc/%d/maps", pid);
    AUTO_BUFFER maps = {0};
    struct event_mapping vdso;
    if (!io_read_file(path, &maps) || !proc_maps_find(buffer_span(&maps), "[vdso]", &vdso))
        abort();
    return vdso.start;
}

// The address is one that the pid's present owner has mapped.
static enum read_status read_a_byte(struct process_handle *handle)
{
    AUTO_BUFFER byte = {0};
    return remote_memory_read(&handle->memory, find_vdso(handle->pid), 1, &byte);
}

static void hold(struct process_handle *handle, struct child child, enum history history)
{
    process_handle_init(handle, child.pid, clock_now());
    if (history == NEVER_OPENED)
        handle->vdso_start = find_vdso(child.pid); // as its mapping's event says
    else if (read_a_byte(handle) != READ_DONE)
        abort();
    if (history == OPENED_AND_CLOSED)
        process_handle_close(handle);
}

// Each kind of access is tried first in one of the two orders, since it may open descriptors.
static struct reach try_everything(struct process_handle *handle, struct child child,
                                   bool signals_first)
{
    AUTO_BUFFER maps = {0};
    struct reach reach = {.signals = signals_first && process_handle_signal(handle, SIGCONT)};
    reach.memory = read_a_byte(handle);
    reach.reads_maps = process_handle_read_maps(handle, &maps);
    reach.signals |= process_handle_signal(handle, SIGKILL);
    reach.was_killed = end_child(child);
    process_handle_close(handle);
    return reach;
}

static void assert_reaches(struct reach reach, bool expected)
{
    assert_int_equal(reach.memory, expected ? READ_DONE : READ_GONE);
    assert_int_equal(reach.reads_maps, expected);
    assert_int_equal(reach.signals, expected);
    assert_int_equal(reach.was_killed, expected);
}

TEST(a_handle_reaches_its_program_also_after_it_was_closed)
{
    for (unsigned turn = 0; turn < 2 * HISTORY_COUNT; turn++) {
        struct child child = start_child(0);
        struct process_handle handle;
        hold(&handle, child, turn / 2);
        assert_reaches(try_everything(&handle, child, turn % 2), true);
    }
}

TEST(a_handle_that_has_ended_reaches_nothing)
{
    struct child child = start_child(0);
    struct process_handle handle;
    hold(&handle, child, STILL_OPEN);
    process_handle_end(&handle);
    assert_reaches(try_everything(&handle, child, false), false);
}

TEST(a_handle_reaches_nothing_after_an_exec)
{
    for (unsigned turn = 0; turn < 2 * HISTORY_COUNT; turn++) {
        struct child child = start_child(0);
        struct process_handle handle;
        hold(&handle, child, turn / 2);
        run_another_program(child);
        assert_reaches(try_everything(&handle, child, turn % 2), false);
    }
}

TEST(a_process_can_be_ended_whatever_it_runs_by_now)
{
    struct child child = start_child(0);
    CLEANUP(process_handle_close) struct process_handle handle;
    hold(&handle, child, STILL_OPEN);
    run_another_program(child);
    assert_true(process_handle_signal_any_program(&handle, SIGKILL));
    assert_true(end_child(child));
}

// Other processes fill this in, since an assertion works only in the test's own.
struct reuse {
    int refusal; // an errno
    struct reach reaches[2 * HISTORY_COUNT];
    bool signals_any_program;
};

// Both owners are forks of one process, so only their start times tell them apart.
static int reuse_pids(struct reuse *reuse)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("proc", "/proc", "proc", 0, NULL) != 0)
        return errno;
    for (unsigned turn = 0; turn < ARRAY_LENGTH(reuse->reaches); turn++) {
        struct child first = start_child(0);
        struct process_handle handle;
        hold(&handle, first, turn / 2);
        end_child(first);
        usleep((useconds_t)(2 * 1000000 / sysconf(_SC_CLK_TCK))); // start times are in ticks
        struct child second = start_child(first.pid);
        if (second.pid < 0)
            return errno;
        struct process_handle copy = handle;
        reuse->signals_any_program |= process_handle_signal_any_program(&copy, SIGCONT);
        reuse->reaches[turn] = try_everything(&handle, second, turn % 2);
    }
    return 0;
}

static bool ends_well(pid_t pid)
{
    int status;
    return waitpid(pid, &status, 0) == pid && status == 0;
}

TEST(a_handle_reaches_nothing_once_its_pid_is_reused)
{
    struct reuse *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t outer = fork();
    if (outer == 0) {
        if (unshare(CLONE_NEWPID | CLONE_NEWNS) != 0) {
            shared->refusal = errno;
            _exit(0);
        }
        pid_t inner = fork();
        if (inner == 0)
            shared->refusal = reuse_pids(shared);
        _exit(inner && !ends_well(inner));
    }
    assert_true(ends_well(outer));
    struct reuse reuse = *shared;
    munmap(shared, sizeof *shared);
    if (reuse.refusal == EPERM || reuse.refusal == EACCES || reuse.refusal == ENOSYS) {
        print_message("needs the right to make a pid namespace and to choose pids in it\n");
        skip();
    }
    assert_int_equal(reuse.refusal, 0);
    assert_false(reuse.signals_any_program);
    for (size_t i = 0; i < ARRAY_LENGTH(reuse.reaches); i++)
        assert_reaches(reuse.reaches[i], false);
}
