#include "capture/procfs.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

enum { STAT_STATE = 3, STAT_THREADS = 20, STAT_START_TIME = 22 };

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

void procfs_list_threads(pid_t pid, thread_ids *threads)
{
    threads->count = 0;
    DIR *directory = opendir(procfs_path(pid, "task").text);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct cursor name = cursor_over(span_of(entry->d_name));
        pid_t tid = (pid_t)cursor_decimal(&name);
        if (tid)
            vec_push(threads, tid);
    }
    closedir(directory);
}

// Fields count from 1, as in proc(5). The second, the name, may hold spaces and parentheses.
static struct cursor stat_field(const struct buffer *stat, int number)
{
    struct cursor cursor = cursor_over(buffer_span(stat));
    const char *name_end = stat->count ? memrchr(stat->items, ')', stat->count) : NULL;
    cursor_seek(&cursor, name_end ? (size_t)(name_end - stat->items) : SIZE_MAX);
    for (int field = 2; field < number; field++)
        cursor_until(&cursor, ' ');
    return cursor;
}

uint64_t procfs_start_time(pid_t pid)
{
    AUTO_BUFFER stat = {0};
    procfs_read(pid, "stat", &stat);
    struct cursor field = stat_field(&stat, STAT_START_TIME);
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    return clock_convert(CLOCK_BOOTTIME, cursor_decimal(&field) * tick);
}

bool procfs_is_running(pid_t pid)
{
    AUTO_BUFFER stat = {0};
    if (!procfs_read(pid, "stat", &stat))
        return false;
    // The first thread is a zombie from its own exit on, even while others run.
    struct cursor state = stat_field(&stat, STAT_STATE), threads = stat_field(&stat, STAT_THREADS);
    return (cursor_peek(&state) != 'Z' && cursor_peek(&state) != 'X') ||
           cursor_decimal(&threads) > 1;
}
