// These functions read what /proc says about a process. `process` is a descriptor of its directory
// there, or -1. Any of them can fail, since the process may be gone.
#pragma once

#include "base/buffer.h"
#include "target/credentials.h"

#include <sys/types.h>

typedef VEC(pid_t) thread_ids;

struct process_status {
    pid_t pid;       // of the whole process, if the directory is a thread's
    pid_t inner_pid; // in its own pid namespace
    struct credentials credentials;
    uint64_t caught_signals; // signal N is bit N - 1
    bool is_stopped;
};

// Whichever process has that pid now. One that an event spoke of needs a process_handle instead.
int procfs_open(pid_t pid);
// A thread of the process, with all the entries that a process has.
int procfs_open_thread(int process, pid_t tid);
bool procfs_has_pid(pid_t pid);
// Appends every process and kernel thread.
void procfs_list_processes(thread_ids *processes);
// How far a time namespace has put the recorder's clock ahead of the one that events are timed by.
uint64_t procfs_clock_lead(void);

bool procfs_read(int process, const char *name, struct buffer *contents);
bool procfs_read_status(int process, struct process_status *status);
bool procfs_read_thread_name(int process, pid_t tid, struct buffer *name);
// In its own pid namespace, or 0.
pid_t procfs_read_inner_tid(int process, pid_t tid);
// To within 10 ms, and never too late.
bool procfs_read_start_time(int process, uint64_t *time);
// Replaces the list.
void procfs_list_threads(int process, thread_ids *threads);
bool procfs_has_new_thread(int process, const thread_ids *known);
// Opens the regular file that it has open under this name, as readlink() gives that. Or -1.
int procfs_reopen_descriptor(int process, const char *name, int flags);
// 0 for a zombie too.
pid_t procfs_read_parent(int process);
// False for a zombie too.
bool procfs_is_running(int process);
bool procfs_is_sleeping(int process, pid_t tid);
