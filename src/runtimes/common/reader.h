// A reader decodes one runtime's own structures from outside its process. This interface is all
// that the recorder knows of it; docs/adding-a-runtime.md goes through it step by step.
//
// One instance of a runtime in one process is a VM. A process may hold several. The VM runs on
// while it is read and is not trusted, so a reader checks what it can, and bounds every loop. Where
// it is unsure it answers nothing, and the code is then treated as if there were no reader.
#pragma once

#include "formats/jit_description.h"
#include "profile/profile.h"
#include "runtimes/common/events.h"
#include "symbols/module.h"
#include "target/target.h"
#include "unwind/vm_stack.h"
#include "unwind/walker.h"

// A piece of machine code that the VM's tables list.
struct vm_code {
    uint64_t start, size;
    uint64_t identity;   // differs for other code that later takes the same place
    uint32_t frame_size; // in bytes, with the return address; 0 if it has none of a fixed size
};

// What the recorder knows about an address that a stack passes through.
struct code_query {
    uint64_t pc;
    bool is_return_address;
    bool is_in_module;   // and not in memory that a JIT fills
    bool is_in_runtime;  // in the module that the reader loaded
    bool is_listed;      // find_code() has just found it
    bool is_in_function; // that, or one was announced there
    bool has_unwind_data;
    struct span announced_name, listed_name; // of those two; either may be empty
    struct span symbol;                      // only in the runtime's module
    const struct frame_rule *rule;           // from unwind data, or NULL
    uint32_t frame_size;                     // from find_code(), or 0
    struct code_reader *code;
    // The rule from following the function's code from its start, or NULL. This is slow.
    const struct frame_rule *(*trace)(struct code_query *query);
};

enum code_owner {
    CODE_NOT_OURS,
    CODE_OURS,
    // The same, and the code never changes, and may push return addresses that no call precedes.
    CODE_OUR_INTERPRETER,
};

struct position_line {
    uint32_t position, line; // the line holds from this position up to the next entry's
    struct span file;        // empty for the function's own
};

typedef VEC(struct position_line) position_lines;

// A function that the VM runs without machine code of its own.
struct vm_function {
    struct span name; // in the syntax that the runtime's parse_name() takes
    struct span file, tier;
    uint32_t size;               // the number of positions in it, such as bytes of bytecode
    const position_lines *lines; // in order
};

// The same, where positions are simply line numbers, and 0 is none.
struct source_function {
    struct span name;
    struct span file; // empty for a native function of the VM's
    uint32_t line;
    bool is_runtime; // and not part of the user's program
};

// Takes the frames that one VM frame stands for.
struct frame_sink {
    uint64_t time; // of the sample
    // These return a handle, which is never 0, and holds until forget_functions().
    uint32_t (*add_function)(struct frame_sink *sink, const struct vm_function *function);
    uint32_t (*add_source_function)(struct frame_sink *sink,
                                    const struct source_function *function);
    // Call it for the outermost frame first.
    void (*add_frame)(struct frame_sink *sink, uint32_t function, uint32_t position);
    // For one that is known to be there, but has no name.
    void (*add_unknown)(struct frame_sink *sink);
};

// Whether a sample really ran in the code that find_code() gave, which was read later.
enum code_check {
    CODE_CONFIRMED,
    CODE_IN_DOUBT, // so the frame gets no name from it
    CODE_CHANGED,  // find_code() or describe_code() would now say something else
};

// The files of a VM's process. They are opened as it would open them, and with its rights.
struct vm_files {
    bool follows_source_maps;
    // A descriptor for a regular file, or -1.
    int (*open)(struct vm_files *files, const char *path);
    // Says what a source file held when the code was built from it.
    void (*note_source)(struct vm_files *files, struct span path, struct span text);
};

// For a VM that tells of its code as it goes. `item` is for describe_announced().
struct vm_announcer {
    void (*announce)(struct vm_announcer *announcer, const void *vm, uint64_t item,
                     struct vm_code code, uint64_t time);
};

// What a reader reaches its process through. All of it outlives the VM.
struct vm_access {
    struct remote_memory *memory;
    struct vm_files *files;
    uint64_t bias; // of one of the mappings of the runtime's binary
    uint64_t started_at;
    struct vm_announcer *announcer;
    const uint64_t *thread_ended_at; // the last of its threads to have done so
};

// A stack that a VM keeps apart from the native one.
struct vm_stack {
    struct vm_stack_layout layout;
    uint64_t root;
    uint64_t evaluator; // the address of the native function that runs its frames
    // It calls the interpreter or generated code. Otherwise it is the interpreter, and generated
    // code takes over its frame.
    bool evaluator_calls_out;
    bool evaluator_is_assembly; // so it is in one piece, and other functions call into its middle
    bool callers_push_frames;   // native code pushes a frame before it calls the evaluator
};

// The live process around a VM, and how it is being recorded.
struct vm_host {
    const struct target *target;
    bool was_set_up;   // jitscope started it, with the runtimes' switches
    bool wants_set_up; // the user gave --setup
    bool may_ask;      // the VM may be asked for something now, as for an agent
    bool is_cpu_wide;  // it is recorded with its cgroup or its machine, and not by name
    vm_event_set wanted_events;
    size_t site_count;                          // how many addresses its stacks have passed through
    uint64_t sample_count, coarse_sample_count; // the second, in code whose lines are coarse
    bool lacks_names; // some of those are in generated code, and nothing has announced any
    // Takes in the process's mappings now, ahead of their events.
    void (*read_mappings)(struct vm_host *host);
    bool (*has_jitdump)(struct vm_host *host);
    // Says why the program's functions are missing, and frees `text`. Views show that only if the
    // runtime took much time, since many programs link one that they hardly use.
    void (*advise)(struct vm_host *host, char *text);
};

// Any function but the first three may be NULL.
struct runtime_reader {
    // Takes what it needs from the runtime's binary, once for all processes, since the module may
    // be closed afterwards. The result is freed with free(). NULL if there is nothing to read.
    void *(*load)(const struct module *module);
    // `layout` outlives the VM. The runtime may still be starting. NULL if there is no VM.
    void *(*attach)(const void *layout, struct vm_access access);
    void (*detach)(void *vm);

    // Generated code, and code in the runtime's binary that has no symbol. The second is called
    // straight after the first, until it has succeeded for that identity.
    bool (*find_code)(void *vm, uint64_t address, bool is_in_module, struct vm_code *code);
    bool (*describe_code)(void *vm, struct jit_description *description);
    // Appends only the name of the code that a call leads to, and says where that starts.
    bool (*name_code)(void *vm, uint64_t address, struct buffer *name, uint64_t *start);
    bool (*describe_announced)(void *vm, uint64_t item, bool name_only,
                               struct jit_description *description);
    bool enters_code_at_start; // so that tracing a function needs no prologue as proof
    // For a VM that moves or frees code without notice. It is asked about each frame in its
    // generated code, where `identity` is 0 if none was found, and `frame` may be all zeros. What
    // it confirms is preferred to any announcement.
    enum code_check (*check_code)(void *vm, uint64_t identity, const struct vm_frame *frame,
                                  uint64_t time);
    // A number that grows whenever frames with the same values may have come to mean other code. It
    // is asked for once for each sample.
    uint64_t (*count_changes)(void *vm, uint64_t time);

    // Says whose code an address is, and how to leave it. For its own code it sets the site's
    // `source` and `rule`, and its `vm_slots` if the frame says what it is running. For any code it
    // may set `runs_no_frames`.
    enum code_owner (*classify)(void *vm, struct code_query *query, struct code_site *site);
    // The slots that it gives to most generated code. The BPF walker reads them in code that is
    // new.
    struct vm_slots (*usual_slots)(void *vm);
    // What to try where a site's RULE_CHECKED has led nowhere. False if there is nothing.
    bool (*second_rule)(void *vm, struct code_query *query, const struct code_site *site,
                        struct frame_rule *rule);
    // Judges a return address in its own code that no call precedes.
    enum call_check (*check_return)(void *vm, struct code_query *query);

    // For a VM with a stack of its own. The first gives the same for the VM's whole life, or NULL.
    // The second says whether a frame is the outermost of those that one evaluator runs.
    const struct vm_stack *(*stack)(void *vm);
    bool (*is_entry)(void *vm, const struct vm_frame *frame);
    // The walk of that stack has found this thread, and the native stack is about to be walked.
    // Returns whether classify() may now know more than it did.
    bool (*meet_thread)(void *vm, uint64_t thread);
    // The tier of the generated code that runs frames of that stack, if it was not announced.
    const char *(*compiled_tier)(void *vm);

    // Turns the values that were read from that stack, or from a site's slots, into any number of
    // frames. They take the native frame's place. With none, the native frame stays.
    void (*symbolize)(void *vm, const struct vm_frame *frame, struct frame_sink *sink);
    // The profile is finished, and its handles are void.
    void (*forget_functions)(void *vm);

    // Appends a better name for a thread than the kernel's, which is `known`, or returns false.
    bool (*name_thread)(void *vm, uint32_t inner_tid, struct span known, struct buffer *name);

    // For --jit-events.
    const struct probe_reader *probes;
    // Gives the samples that the VM has taken of its host's `wanted_events`, since the last call.
    void (*take_samples)(void *vm, struct sample_sink *sink);

    // Called every few milliseconds, and must not block. Returns whether it is asking the VM for
    // something that a recording should wait for.
    bool (*poll)(void *vm, struct vm_host *host);
    // The process has ended, or the recording has. Frames may still be symbolized.
    void (*stop)(void *vm);
    void (*report_problems)(void *vm, struct vm_host *host, struct profile *profile);
};
