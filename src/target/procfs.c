#include "target/procfs.h"

#include "base/cursor.h"
#include "base/io.h"
#include "formats/proc_stat.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

struct proc_path procfs_path(pid_t pid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

bool procfs_read(pid_t pid, const char *name, struct buffer *contents)
{
    return io_read_file(procfs_path(pid, name).text, contents);
}

static uint64_t last_number(struct cursor *line)
{
    uint64_t number = 0;
    while (cursor_blanks(line) && cursor_left(line))
        number = cursor_decimal(line);
    return number;
}

bool procfs_read_status(pid_t pid, struct process_status *status)
{
    AUTO_BUFFER contents = {0};
    if (!procfs_read(pid, "status", &contents))
        return false;
    *status = (struct process_status){.pid = pid, .inner_pid = pid};
    for (struct cursor lines = cursor_over(buffer_span(&contents)); cursor_left(&lines);) {
        struct cursor line = cursor_over(cursor_until(&lines, '\n'));
        if (cursor_accept(&line, "Tgid:"))
            status->pid = (pid_t)last_number(&line);
        else if (cursor_accept(&line, "NStgid:"))
            status->inner_pid = (pid_t)last_number(&line);
        else if (cursor_accept(&line, "Uid:"))
            status->user = (uid_t)last_number(&line);
        else if (cursor_accept(&line, "SigCgt:\t"))
            status->caught_signals = cursor_hex(&line);
        else if (cursor_accept(&line, "State:\t"))
            status->is_stopped = cursor_accept(&line, "T") || cursor_accept(&line, "t");
    }
    return status->inner_pid > 0;
}

bool procfs_read_thread_name(pid_t pid, pid_t tid, struct buffer *name)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d/comm", tid);
    if (!procfs_read(pid, path, name) || !name->count)
        return false;
    name->count--; // the newline
    return true;
}

static void list_numbers(const char *path, thread_ids *ids)
{
    DIR *directory = opendir(path);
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

void procfs_list_threads(pid_t pid, thread_ids *threads)
{
    threads->count = 0;
    list_numbers(procfs_path(pid, "task").text, threads);
}

void procfs_list_processes(thread_ids *processes)
{
    list_numbers("/proc", processes);
}

uint64_t procfs_start_time(pid_t pid)
{
    AUTO_BUFFER stat = {0};
    procfs_read(pid, "stat", &stat);
    return proc_stat_start_time(buffer_span(&stat));
}

bool procfs_exists(pid_t pid)
{
    return access(procfs_path(pid, "").text, F_OK) == 0;
}

bool procfs_is_running(pid_t pid)
{
    AUTO_BUFFER stat = {0};
    return procfs_read(pid, "stat", &stat) && proc_stat_is_running(buffer_span(&stat));
}

bool procfs_is_sleeping(pid_t pid, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/status", tid);
    AUTO_BUFFER status = {0};
    procfs_read(pid, name, &status);
    return span_contains(buffer_span(&status), "\nState:\tS") ||
           span_contains(buffer_span(&status), "\nState:\tD");
}
