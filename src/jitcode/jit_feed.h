// A feed finds the places in which one process announces its code, and keeps that process's
// timeline up with them.
#pragma once

#include "jitcode/gdb_source.h"
#include "jitcode/jitdump_source.h"
#include "jitcode/perf_map_source.h"
#include "target/target.h"

struct jit_feed;

// Finds the process that another links code for.
struct feed_directory {
    struct jit_feed *(*find)(struct feed_directory *directory, const struct target *linker,
                             uint32_t inner_pid);
};

struct pending_event {
    struct jitdump_event event;
    char *storage; // of its text
};

struct jit_feed {
    const struct target *target;
    struct feed_directory *directory;
    runtime_set runtimes;
    bool has_ended, has_files;
    struct timeline timeline;
    size_t remembered_count;     // its size when it last forgot some
    const struct timeline *code; // that one, or an ancestor's where a pool shares its code
    VEC(struct jit_source *) sources;
    VEC(struct jit_source *) linker_sources; // those of processes that link code for this one
    struct map descriptors; // the addresses of GDB JIT descriptors that are followed
    uint64_t polled_at;     // all that was announced up to then has been read
    uint64_t stream_list;   // the address of glibc's list of FILEs in the process, or 0
    uint64_t buffers_copied_at;
    VEC(struct pending_event) events;

    // A forked child keeps its parent's code, and may write to its parent's dump.
    struct jit_feed *parent;
    VEC(struct jit_feed *) children;
    uint64_t exec_time; // if that is how it ended

    struct jit_source *map; // the latest
    uint64_t map_sought_at;
    // How much of the map belongs to an earlier process or program with this pid.
    struct file_position map_resume;
    bool map_is_stale;
    char *refused_path; // a file that belongs to another user, or cannot be read
};

enum poll_depth {
    POLL_KNOWN_FILES,
    POLL_FOR_NEW_MAP,
    POLL_AFTER_EXIT, // the same, and takes what was left unfinished
};

void jit_feed_init(struct jit_feed *feed, const struct target *target,
                   struct feed_directory *directory);
// A parent must be deinitialised after its children.
void jit_feed_deinit(struct jit_feed *feed);
void jit_feed_fork(struct jit_feed *child, struct jit_feed *parent, uint64_t time);
void jit_feed_exec(struct jit_feed *after, struct jit_feed *before, uint64_t time);
// Takes over `source`, and returns it.
struct jit_source *jit_feed_add_source(struct jit_feed *feed, struct jit_source *source);
// Takes over `fd`.
void jit_feed_add_dump(struct jit_feed *feed, int fd, struct span path);
void jit_feed_add_descriptor(struct jit_feed *feed, uint64_t address, struct span module_path);
// All forks up to `horizon` must have been reported.
void jit_feed_poll(struct jit_feed *feed, enum poll_depth depth, uint64_t horizon);
void jit_feed_drop_events(struct jit_feed *feed, size_t count);
// Copies what the process has buffered for its dumps, since a signal would lose it.
void jit_feed_copy_buffers(struct jit_feed *feed);
// Treats those copies as written, if nothing has been since. The dumps are not followed further.
void jit_feed_use_buffers(struct jit_feed *feed);
// Whether the process or an ancestor has such a source.
bool jit_feed_has(const struct jit_feed *feed, const struct jit_source_kind *kind);
bool jit_feed_may_give_unwind_data(const struct jit_feed *feed);
void jit_feed_report_problems(const struct jit_feed *feed, bool has_unnamed_code,
                              struct profile *profile);
