#include "target/procfs.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/map.h"
#include "formats/proc_stat.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)

struct proc_path {
    char text[32];
};

static struct proc_path path_of(pid_t pid)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d", pid);
    return path;
}

int procfs_open(pid_t pid)
{
    return open(path_of(pid).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// The id is checked afterwards, since it may have passed to a thread of another process.
int procfs_open_thread(int process, pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d", tid);
    AUTO_CLOSE int fd = procfs_open(tid);
    return fd >= 0 && faccessat(process, path, F_OK, 0) == 0 ? io_take(&fd) : -1;
}

bool procfs_has_pid(pid_t pid)
{
    return access(path_of(pid).text, F_OK) == 0;
}

bool procfs_read(int process, const char *name, struct buffer *contents)
{
    contents->count = 0;
    AUTO_CLOSE int fd = openat(process, name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && io_read_all(fd, contents);
}

uint64_t procfs_clock_lead(void)
{
    static uint64_t lead = UINT64_MAX;
    if (lead == UINT64_MAX) {
        AUTO_BUFFER offsets = {0};
        io_read_file("/proc/self/timens_offsets", &offsets);
        struct cursor line = cursor_over(buffer_span(&offsets));
        cursor_accept(&line, "monotonic");
        cursor_blanks(&line);
        lead = cursor_decimal(&line) * SECOND; // 0 if it is negative
        cursor_blanks(&line);
        lead += cursor_decimal(&line);
    }
    return lead;
}

static uint64_t last_number(struct cursor *line)
{
    uint64_t number = 0;
    while (cursor_blanks(line) && cursor_left(line))
        number = cursor_decimal(line);
    return number;
}

static void read_groups(struct cursor *line, struct credentials *credentials)
{
    for (cursor_blanks(line); cursor_left(line); cursor_blanks(line)) {
        gid_t group = (gid_t)cursor_decimal(line);
        if (credentials->group_count < MOST_GROUPS)
            credentials->groups[credentials->group_count++] = group;
        else
            credentials->is_guess = true;
    }
}

// Capabilities in another user namespace do not hold over this one's files.
static bool shares_user_namespace(int process)
{
    struct stat own, other;
    return stat("/proc/self/ns/user", &own) != 0 ||
           (fstatat(process, "ns/user", &other, 0) == 0 && own.st_ino == other.st_ino);
}

bool procfs_read_status(int process, struct process_status *status)
{
    AUTO_BUFFER contents = {0};
    if (!procfs_read(process, "status", &contents))
        return false;
    *status = (struct process_status){0};
    struct credentials *credentials = &status->credentials;
    for (struct cursor lines = cursor_over(buffer_span(&contents)); cursor_left(&lines);) {
        struct cursor line = cursor_over(cursor_until(&lines, '\n'));
        if (cursor_accept(&line, "Tgid:"))
            status->inner_pid = status->pid = (pid_t)last_number(&line);
        else if (cursor_accept(&line, "NStgid:"))
            status->inner_pid = (pid_t)last_number(&line);
        else if (cursor_accept(&line, "Uid:"))
            credentials->user = (uid_t)last_number(&line);
        else if (cursor_accept(&line, "Gid:"))
            credentials->group = (gid_t)last_number(&line);
        else if (cursor_accept(&line, "Groups:"))
            read_groups(&line, credentials);
        else if (cursor_accept(&line, "CapEff:\t"))
            credentials->capabilities = cursor_hex(&line) & FILE_CAPABILITIES;
        else if (cursor_accept(&line, "SigCgt:\t"))
            status->caught_signals = cursor_hex(&line);
        else if (cursor_accept(&line, "State:\t"))
            status->is_stopped = cursor_accept(&line, "T") || cursor_accept(&line, "t");
    }
    if (credentials->capabilities && !shares_user_namespace(process))
        credentials->capabilities = 0;
    return status->inner_pid > 0;
}

bool procfs_read_thread_name(int process, pid_t tid, struct buffer *name)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d/comm", tid);
    if (!procfs_read(process, path, name) || !name->count)
        return false;
    name->count--; // the newline
    return true;
}

static void list_numbers(int parent, const char *path, thread_ids *ids)
{
    DIR *directory = io_open_directory(parent, path);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct cursor name = cursor_over(span_of(entry->d_name));
        pid_t id = (pid_t)cursor_decimal(&name);
        if (id)
            vec_push(ids, id);
    }
    closedir(directory);
}

void procfs_list_threads(int process, thread_ids *threads)
{
    threads->count = 0;
    list_numbers(process, "task", threads);
}

bool procfs_has_new_thread(int process, const thread_ids *known)
{
    thread_ids now = {0};
    procfs_list_threads(process, &now);
    CLEANUP(map_deinit) struct map old = {0};
    vec_each (tid, known)
        map_set(&old, (uint64_t)*tid, 1);
    bool found = false;
    vec_each (tid, &now)
        found |= !map_get(&old, (uint64_t)*tid);
    vec_deinit(&now);
    return found;
}

// The link may be changed at any moment, so what it leads to is pinned before it is looked at.
static int pin_descriptor(int process, pid_t number, const char *name)
{
    char path[32], link[256];
    snprintf(path, sizeof path, "fd/%d", number);
    AUTO_CLOSE int pinned = openat(process, path, O_PATH | O_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    ssize_t size = readlink(path, link, sizeof link);
    return size > 0 && span_is((struct span){link, (size_t)size}, name) ? io_take(&pinned) : -1;
}

int procfs_reopen_descriptor(int process, const char *name, int flags)
{
    thread_ids numbers = {0};
    list_numbers(process, "fd", &numbers);
    AUTO_CLOSE int pinned = -1;
    for (size_t i = numbers.count; i-- > 0 && pinned < 0;)
        pinned = pin_descriptor(process, numbers.items[i], name);
    vec_deinit(&numbers);
    struct stat status;
    if (pinned < 0 || fstat(pinned, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    return open(path, flags | O_CLOEXEC);
}

void procfs_list_processes(thread_ids *processes)
{
    list_numbers(AT_FDCWD, "/proc", processes);
}

bool procfs_read_start_time(int process, uint64_t *time)
{
    AUTO_BUFFER stat = {0};
    if (!procfs_read(process, "stat", &stat))
        return false;
    *time = proc_stat_start_time(buffer_span(&stat));
    return true;
}

pid_t procfs_read_parent(int process)
{
    AUTO_BUFFER stat = {0};
    return procfs_read(process, "stat", &stat) && proc_stat_is_running(buffer_span(&stat))
               ? (pid_t)proc_stat_parent(buffer_span(&stat))
               : 0;
}

bool procfs_is_running(int process)
{
    AUTO_BUFFER stat = {0};
    return procfs_read(process, "stat", &stat) && proc_stat_is_running(buffer_span(&stat));
}

bool procfs_is_sleeping(int process, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/status", tid);
    AUTO_BUFFER status = {0};
    procfs_read(process, name, &status);
    return span_contains(buffer_span(&status), "\nState:\tS") ||
           span_contains(buffer_span(&status), "\nState:\tD");
}

pid_t procfs_read_inner_tid(int process, pid_t tid)
{
    AUTO_FREE char *path = memory_format("task/%d", tid);
    AUTO_CLOSE int thread = openat(process, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct process_status status;
    return procfs_read_status(thread, &status) ? status.inner_pid : 0;
}
