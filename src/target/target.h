// Safe access to a profiled process's files and memory. The process is not trusted, may live in
// other namespaces, and may be gone by the time that its events are handled.
#pragma once

#include "arch/table.h"
#include "base/buffer.h"
#include "formats/perf_record.h"

#include <sys/stat.h>
#include <sys/types.h>

struct target_root {
    ino_t mount_namespace, inode;
    dev_t device;
    int fd, namespace_fd;
    uint64_t used_at;
};

// Root directories, shared between processes and held open so that they outlast them.
struct target_roots {
    VEC(struct target_root) all;
};

// What stands in for the processes of another tool's recording. Their pids mean nothing here.
struct import_context {
    const struct arch *arch; // NULL if jitscope does not know it
    bool has_monotonic_clock;
    uint64_t recorded_until;    // on this machine's clock
    const char *build_id_cache; // perf's, or NULL
};

struct target {
    pid_t pid;
    pid_t inner_pid; // as the process itself sees it; 0 if it went before that could be read
    uid_t user;
    int root_fd; // borrowed from the roots; -1 some time after the process has ended
    uint64_t start_time;
    const struct import_context *import; // NULL for a real process
};

static inline const struct arch *target_arch(const struct target *target)
{
    return target->import ? target->import->arch : arch_of_host();
}

void target_roots_deinit(struct target_roots *roots);
// Closes those last used before then. No target may still refer to one.
void target_roots_close_idle(struct target_roots *roots, uint64_t idle_since);
// Reads the process's user, namespaces and root anew. If it is gone, they stay as they were.
// Returns whether the root could be read.
bool target_refresh(struct target *target, struct target_roots *roots);

// Whether the process could have written the file: its own user or root owns it.
bool target_may_own(const struct target *target, const struct stat *file);
// Whether the file was last written before the process began, and so by another.
bool target_postdates(const struct target *target, const struct stat *file);

enum { MAPPED_FILE_ROUTES = 5 };
// Tries one of several ways to open a mapped file, which may have been deleted or replaced. The
// result has the mapping's inode, if that is known. Otherwise the caller must check the build id.
int target_open_mapped(const struct target *target, const struct event_mapping *mapping,
                       unsigned route);
// Whether the file was created or written after `time`.
bool target_file_is_newer(int fd, uint64_t time);
// Replaces `bytes` with as much as is readable, up to `size`. This never stops the process.
bool target_read_memory(const struct target *target, uint64_t address, size_t size,
                        struct buffer *bytes);
// Copies a thread's stack if it is blocked. It is not stopped, so it may have woken meanwhile.
bool target_read_blocked(const struct target *target, pid_t tid, struct registers *registers,
                         size_t size, struct buffer *stack);
// A copy of this kernel's vdso, as a file.
int target_open_vdso(void);
