// A source is somewhere that a process announces its code. Every kind of source yields the same
// things, so nothing downstream knows which it was.
//
// Polling puts only ranges and times on a timeline. The rest of a function is read again from the
// source if it is ever sampled, which keeps 200,000 functions cheap.
#pragma once

#include "formats/jit_description.h"
#include "formats/jitdump.h"
#include "jitcode/stdio_buffer.h"
#include "jitcode/timeline.h"
#include "profile/profile.h"
#include "runtimes/table.h"
#include "unwind/table.h"

struct jit_line {
    uint32_t offset, location;
};

// What the recorder keeps of a function that was sampled.
struct jit_function {
    uint32_t code; // its row in the profile
    uint64_t address;
    struct buffer bytes;        // empty if they were not given
    struct unwind_table unwind; // as announced
    struct unwind_table traced; // from its code, if `is_traced`
    bool is_traced;
    VEC(struct jit_line) lines; // in order
    bool has_coarse_lines, has_stored_lines;
    bool is_listed;   // the profile has a listing,
    bool lacks_bytes; // which only says why it is empty
    bool is_cold;     // so that listing is put off, as `heat` decides
    uint8_t heat;
};

struct jit_poll {
    const struct target *live_target; // NULL once its memory is no longer that of this program
    bool has_files;                   // the process writes a map or a dump
    bool writer_is_gone;              // so what is unfinished now will stay so
    uint64_t earliest_time;           // no true record is older
    // The timeline of the process that a record is about, which may be a child that shares the
    // file, or one that it links code for. NULL means that this is not known yet, and that polling
    // should stop before the record.
    struct timeline *(*timeline_of)(struct jit_poll *poll, uint32_t inner_pid, uint64_t time);
    // A deoptimisation or a pause in the process that has that timeline.
    void (*take_event)(struct timeline *timeline, const struct jitdump_event *event);
};

struct jit_source_kind {
    const char *name, *unit; // for messages
    bool has_unwind_data;
    void (*poll)(struct jit_source *source, struct jit_poll *poll);
    bool (*describe)(struct jit_source *source, uint64_t item, bool name_only,
                     struct jit_description *description);
    // These may be NULL.
    // Finds the function with this address, size and name.
    bool (*find)(struct jit_source *source, const struct jit_description *like, uint64_t *item);
    // Replaces the warnings that suit a file.
    void (*report_problems)(const struct jit_source *source, bool has_unnamed_code,
                            struct profile *profile);
    void (*keep_only)(struct jit_source *source, const struct map *items);
    void (*deinit)(struct jit_source *source);
};

struct jit_source {
    const struct jit_source_kind *kind;
    runtime_set runtimes;                // of its process
    const struct import_context *import; // if it is read after the fact
    char *path;
    struct growing_file file;
    struct stdio_buffer unflushed;
    struct buffer scratch;
    struct map functions;    // by item
    struct map inlined_rows; // of functions in the profile, by a hash of their name and place
    size_t user_count;
    // LLVM tells debuggers more than it puts in a dump. A function that is in both is taken from
    // these, the same process's sources that have a find().
    VEC(struct jit_source *) preferred;
    struct map preferred_functions; // by this source's item

    // What went wrong, for warnings.
    uint64_t skipped_count, first_skipped_offset;
    uint64_t mistimed_count;
    bool ends_torn, is_unreadable;
    const char *header_fault; // which did not stop it being read, or NULL
};

// A source starts with one user, and goes with its last.
struct jit_source *jit_source_share(struct jit_source *source);
void jit_source_release(struct jit_source *source);
// Frees the functions that it has given out, which belong to one profile.
void jit_source_forget_functions(struct jit_source *source);
// NULL if the source no longer has it.
struct jit_function *jit_source_function(const struct announcement *announcement,
                                         struct profile *profile);

// The profile's row for a function that a JIT announced, or inlined, under this name.
uint32_t jit_function_row(struct profile *profile, const struct code_name *name);
// Appends just the function's name, adding nothing to the profile.
bool jit_source_name(const struct announcement *announcement, struct buffer *name);

// For the kinds' own use. `size` is that of a struct that begins with a jit_source.
void *jit_source_create(const struct jit_source_kind *kind, size_t size, int fd, struct span path,
                        const struct file_position *resume, uint64_t absent_at);
void jit_source_note_skipped(struct jit_source *source, uint64_t offset);
// An announcement timed by when the file was seen to grow. After the fact, its time is 0.
struct announcement jit_source_untimed(struct jit_source *source);
