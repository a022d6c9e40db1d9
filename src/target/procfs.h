// What /proc says about a process. Any of it can fail, since the process may be gone.
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

typedef VEC(pid_t) thread_ids;

struct process_status {
    pid_t pid;               // of the whole process, if a thread's id was given
    pid_t inner_pid;         // in its own pid namespace
    uid_t user;              // who owns the files that it creates
    uint64_t caught_signals; // signal N is bit N - 1
    bool is_stopped;
};

// Returned by value, for use as an argument.
struct proc_path {
    char text[96];
};

struct proc_path procfs_path(pid_t pid, const char *name);
bool procfs_read(pid_t pid, const char *name, struct buffer *contents);
bool procfs_read_status(pid_t pid, struct process_status *status);
bool procfs_read_thread_name(pid_t pid, pid_t tid, struct buffer *name);
// Replaces the list.
void procfs_list_threads(pid_t pid, thread_ids *threads);
// Appends every process and kernel thread.
void procfs_list_processes(thread_ids *processes);
// To within 10 ms, and never too late. 0 if unknown.
uint64_t procfs_start_time(pid_t pid);
bool procfs_exists(pid_t pid);
// False for a zombie too.
bool procfs_is_running(pid_t pid);
bool procfs_is_sleeping(pid_t pid, pid_t tid);
