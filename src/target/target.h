// A target is a profiled process, as far as reaching its files and its memory goes. It is not
// trusted, may live in other namespaces, and may be gone by the time that its events are handled.
#pragma once

#include "arch/table.h"
#include "formats/perf_record.h"
#include "target/credentials.h"
#include "target/process_handle.h"
#include "target/roots.h"

#include <sys/stat.h>

// What is known of the machine on which imported events were recorded. Their pids mean nothing
// here.
struct import_context {
    const struct arch *arch; // NULL if jitscope does not know it
    bool has_monotonic_clock;
    uint64_t recorded_until; // on this machine's clock
    // Opens a copy of a mapped file that was kept with the recording, or returns -1.
    int (*open_copy)(const struct import_context *context, const struct event_mapping *mapping);
};

struct target {
    pid_t pid;
    pid_t inner_pid; // as the process itself sees it; 0 if it went before that could be read
    struct credentials credentials;
    int root_fd; // borrowed from the roots; -1 some time after the process has ended
    uint64_t start_time;
    // A live process has the first of these, and an imported one the second.
    struct process_handle *handle;
    const struct import_context *import;
    struct remote_memory *memory; // NULL if there is none to read
};

static inline const struct arch *target_arch(const struct target *target)
{
    return target->import ? target->import->arch : arch_of_host();
}

// Its directory in /proc, for procfs.h, or -1.
static inline int target_directory(const struct target *target)
{
    return target->handle ? process_handle_directory(target->handle) : -1;
}

// Whether any bytes were read.
static inline bool target_read_memory(const struct target *target, uint64_t address, size_t size,
                                      struct buffer *bytes)
{
    return remote_memory_read(target->memory, address, size, bytes) == READ_DONE;
}

// Reads its inner pid and its credentials anew. If it is gone, they stay as they were, but any
// privileges become a guess.
void target_refresh_status(struct target *target);
// The same, and its root too. Returns whether that could be read.
bool target_refresh(struct target *target, struct target_roots *roots);

// Whether the process could have written the file: its own user or root owns it.
bool target_may_own(const struct target *target, const struct stat *file);
// Whether the file was last written before the process began, and so by another.
bool target_postdates(const struct target *target, const struct stat *file);
// Connects to a socket in its root directory as its own user, since some serve no other, not even
// root. The descriptor does not block. -1 unless it is that very process which listens.
int target_connect(const struct target *target, const char *path);
// Copies a thread's stack if it is blocked. It is not stopped, so it may have woken meanwhile.
bool target_read_blocked(const struct target *target, pid_t tid, struct registers *registers,
                         size_t size, struct buffer *stack);
