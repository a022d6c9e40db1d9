// A profile is a set of flat tables whose rows refer to each other by index. Row 0 of every table
// is blank and means "none". Fields of type string_id index `strings`. docs/file-format.md has the
// meaning of every field; the numbers in the enums here are stored in files and never change.
#pragma once

#include "base/interner.h"
#include "unwind/walk_end.h"

typedef uint32_t string_id;

struct profile_event {
    string_id name, unit;
};

struct profile_module {
    string_id path, build_id;
};

enum {
    FUNCTION_IS_RUNTIME = 1, // JIT code from the runtime's own library, not the user's
    // These two are not stored. Reading a file sets them where a name needs more to tell it apart.
    FUNCTION_SHARES_NAME = 1 << 16, // with another in its module
    FUNCTION_SHARES_LINE = 1 << 17, // its name, its file and its line
};

// What a programmer calls one function, however often it was compiled.
struct profile_function {
    string_id name;
    uint32_t module;
    string_id file;
    uint32_t line, column;
    uint32_t flags;
    string_id parameters; // such as "(int)"; reading a file adds them to names that need them
};

enum code_kind {
    CODE_UNKNOWN,
    CODE_NATIVE,
    CODE_KERNEL,
    CODE_INTERPRETED,
    CODE_JIT,
    CODE_KIND_COUNT
};

// One compilation of a function.
struct profile_code {
    uint64_t address, size;
    uint64_t time; // when a JIT announced it, or 0
    uint32_t function;
    string_id symbol; // as the linker or the JIT spelled it
    string_id tier;
    uint8_t kind;
};

// A place in a function's source. If it has a caller, the function was inlined there.
struct profile_location {
    uint32_t function;
    string_id file;
    uint32_t line;
    uint32_t caller; // an earlier location
};

// From `offset` up to the code's next row, its instructions come from `location`, which may be 0.
// Code with a listing has all of its rows. Other code has those that its frames need.
struct profile_line {
    uint32_t code, offset, location;
};

// In a code without a listing, control reaches `offset` only from the instruction at `from`.
struct profile_predecessor {
    uint32_t code, offset, from;
    uint8_t is_system_call;
};

// A code's machine code, or why it could not be had.
struct profile_listing {
    uint32_t code;
    string_id bytes, problem;
};

#define UNKNOWN_PROCESSOR "it is for a processor that jitscope cannot disassemble"

// The name of an address outside a code that its instructions call, jump to or load.
struct profile_target {
    uint64_t address;
    uint32_t code;
    string_id name;
};

enum { LARGEST_SOURCE = 32 << 20 };

// A source file as it was when recorded.
struct profile_source {
    uint64_t size;
    string_id path;
    uint32_t checksum;
    string_id text; // if it was embedded
};

enum { FRAME_IS_RETURN_ADDRESS = 1 };

struct profile_frame {
    uint64_t offset; // from the code's address
    uint64_t extra;  // a word for the runtime's use, such as an interpreter's method
    uint32_t code;
    uint32_t location;   // not stored: reading a file looks it up in the lines
    int32_t blame_shift; // nor this: from `offset` to the instruction that had just finished
    uint8_t flags;
};

struct profile_stack {
    uint32_t caller; // an earlier stack
    uint32_t frame;
};

// One program: exec starts another.
struct profile_process {
    uint32_t pid;
    string_id name;
};

struct profile_thread {
    uint32_t process, tid;
    string_id name;
};

enum { SAMPLE_ON_CPU, SAMPLE_OFF_CPU };

struct profile_sample {
    uint64_t time, weight;
    uint32_t thread, stack, event;
    uint32_t repeats; // it stands for this many more, a period apart, and `weight` is for them all
    uint8_t end;      // enum walk_end
    uint8_t state;
};

// Compiled code met a case that it was not made for, and went back to a lower tier.
struct profile_deoptimization {
    uint64_t time;
    uint32_t thread;
    uint32_t code, offset; // the code is 0 if it was gone before it could be read
    uint32_t location;
    string_id reason; // in the runtime's words
    string_id note;   // in plainer ones, where those say too little
};

// A runtime stopped the program, as to collect garbage.
struct profile_pause {
    uint64_t start, duration;
    uint32_t thread; // the one that did the work
    string_id kind;
};

// What a JIT says about some of a code's instructions, such as the IR that they came from.
struct profile_remark {
    uint32_t code, offset, size;
    string_id text;
};

// A name that came after its samples: from `since` on, `frame` meant `replacement`.
// Reading a file applies these, so views never see them.
struct profile_rename {
    uint64_t since;
    uint32_t frame, replacement;
};

// Something about the recording as a whole. The last row with a key holds.
struct profile_fact {
    uint64_t number;
    string_id key, text;
};

#define FACT_COMMAND "command"
#define FACT_START "start"
#define FACT_END "end"
#define FACT_WALL_START "wall-start"
#define FACT_UNWIND "unwind"
#define FACT_WHY_NOT_BPF "why-not-bpf"
#define FACT_COPIED "copied"
#define FACT_FREQUENCY "frequency"
#define FACT_STACK_COPY "stack-copy"
#define FACT_ARCH "arch"
#define FACT_WRITER "writer"
#define FACT_LOST "lost"
#define FACT_SKIPPED "skipped"
#define FACT_WALL "wall"
#define FACT_IMPORTED "imported"
#define FACT_FINISHED "finished"
#define FACT_JIT_EVENTS "jit-events"
#define FACT_MISSED_JIT_EVENTS "missed-jit-events"
#define FACT_SKID_PREFIX "skid:"
#define FACT_ADVICE_PREFIX "advice:"
#define FACT_WARNING_PREFIX "warning:"

// The topics of the warnings that views look for.
#define WARNING_CUT_FILE "file"
#define WARNING_CUT_IMPORT "perf.data"
#define WARNING_NO_KERNEL "kernel"
#define WARNING_THROTTLED "throttled"
#define WARNING_CHILDREN "children"

// The events that a runtime samples itself.
#define EVENT_ALLOCATIONS "alloc"
#define EVENT_LOCK_WAITS "lock"

#define MODULE_JIT "[jit]"
#define MODULE_KERNEL "[kernel]"
#define MODULE_ANONYMOUS "[anonymous]"
#define MODULE_CLASS "[class]" // its functions are the classes of objects, and end a stack
#define FUNCTION_BLOCKED "[blocked]"
#define FUNCTION_RUNNABLE "[waiting to run]"
#define TARGET_UNBOUND "[bound at run time]" // of a call that its runtime patches on first use
#define FUNCTION_GAP "[missing frames]"

struct profile {
    struct interner strings;
    VEC(struct profile_event) events;
    VEC(struct profile_module) modules;
    VEC(struct profile_function) functions;
    VEC(struct profile_code) codes;
    VEC(struct profile_frame) frames;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_sample) samples;
    VEC(struct profile_rename) renames;
    VEC(struct profile_fact) facts;
    VEC(struct profile_location) locations;
    VEC(struct profile_line) lines; // once read from a file, in order of code and offset
    VEC(struct profile_listing) listings;
    VEC(struct profile_target) targets;
    VEC(struct profile_source) sources;
    VEC(struct profile_predecessor) predecessors;
    VEC(struct profile_deoptimization) deoptimizations;
    VEC(struct profile_pause) pauses;
    VEC(struct profile_remark) remarks;

    // For finding rows that already exist while a profile is being built.
    struct interner module_keys, function_keys, location_keys;
    struct map stack_ids, fact_rows, unknown_codes, placeholder_frames;
    // The first thread and process rows that changed after they were added, or 0.
    uint32_t first_changed_thread, first_changed_process;
};

// Appends a row, and gives its index.
#define profile_append(table, ...)                                                                 \
    ({                                                                                             \
        vec_push(table, __VA_ARGS__);                                                              \
        (uint32_t)((table)->count - 1);                                                            \
    })

// Visits the rows after the blank one.
#define profile_each(row, table)                                                                   \
    for (__typeof__(*(table)->items) *row = (table)->items + 1;                                    \
         row < (table)->items + (table)->count; row++)

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);

string_id profile_string(struct profile *profile, struct span text);
uint32_t profile_module(struct profile *profile, struct span path, struct span build_id);
uint32_t profile_function(struct profile *profile, struct profile_function function);
uint32_t profile_location(struct profile *profile, struct profile_location location);
// The one code of kind CODE_UNKNOWN with this name and module. Its frames hold whole addresses.
uint32_t profile_unknown_code(struct profile *profile, const char *name, const char *module);
uint32_t profile_add_frame(struct profile *profile, uint32_t code, uint64_t offset,
                           bool is_return_address);
uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t frame);
void profile_name_thread(struct profile *profile, uint32_t thread, struct span name);

void profile_set_fact(struct profile *profile, const char *key, uint64_t number, const char *text);
// A later warning on the same topic replaces the earlier one.
__attribute__((format(printf, 3, 4))) void profile_warn(struct profile *profile, const char *topic,
                                                        const char *format, ...);
bool profile_has_warning(const struct profile *profile, const char *topic);
// The blank row if there is no such fact.
const struct profile_fact *profile_fact(const struct profile *profile, const char *key);
// Whether no later row has the same key.
bool profile_fact_holds(const struct profile *profile, const struct profile_fact *fact);

static inline struct span profile_text(const struct profile *profile, string_id id)
{
    return interner_get(&profile->strings, id);
}

static inline const struct profile_code *profile_code_of(const struct profile *profile,
                                                         uint32_t stack)
{
    return &profile->codes.items[profile->frames.items[profile->stacks.items[stack].frame].code];
}

// An offset within the instruction that the frame's time belongs to: the call before a return
// address, or what had just finished when an interrupt came.
static inline uint64_t frame_blamed_offset(const struct profile_frame *frame)
{
    return frame->offset + (uint64_t)frame->blame_shift - (frame->flags & FRAME_IS_RETURN_ADDRESS);
}

static inline bool code_is_generated(unsigned kind)
{
    return kind == CODE_JIT || kind == CODE_INTERPRETED;
}

static inline uint64_t sample_count_of(const struct profile_sample *sample)
{
    return (uint64_t)sample->repeats + 1;
}

// Whether its samples come from a runtime, and not from the kernel.
bool profile_event_is_runtimes(const struct profile *profile, uint32_t event);
// Nanoseconds from the recording's start, or 0 for a time before it.
uint64_t profile_time_since_start(const struct profile *profile, uint64_t time);
// Of one event, or of all for 0.
uint64_t profile_count_samples(const struct profile *profile, uint32_t event);
const char *code_kind_name(unsigned kind);
