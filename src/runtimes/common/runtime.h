// A `struct runtime` holds all that jitscope knows about one runtime: how to recognise it, how to
// read it from outside, how to make it announce its code, and how it spells names. Generic code
// knows a runtime only through this.
//
// A set-up does not know what the command will start, so each must be harmless everywhere else.
#pragma once

#include "runtimes/common/command.h"
#include "runtimes/common/reader.h"
#include "runtimes/common/vocabulary.h"
#include "target/leftovers.h"

// An announced name, taken apart. The spans point into it, or are constants.
struct code_name {
    struct buffer function;
    struct span parameters, file, tier;
    uint32_t line, column;
    enum code_kind kind;
    bool is_runtime; // part of the runtime, not of the user's program
};

#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define UNREAD_STACK_ADVICE(runtime)                                                               \
    runtime "'s own stack could not be read for them, as happens with --unwind fp, or when "       \
            "jitscope is late. Record as root with `--unwind bpf`, which reads it in each sample."

// In the order in which they are tried.
enum name_syntax {
    NAMES_UNMISTAKABLE,  // so they are looked for in any process
    NAMES_PLAIN,         // so they are looked for only in its own
    NAMES_ANY_REMAINING, // the same, and it takes whatever no other runtime does
};

enum runtime_trait {
    KEEPS_FRAME_POINTERS = 1,         // in all generated code that makes calls
    HAS_OWN_STACKS = 2,               // which it leaves for the thread's to call C
    SHARES_CODE = 4,                  // a forked process runs what its siblings compile
    REOPENS_MAP = 8,                  // by name, so the perf map must stay until the process ends
    WRITES_TO_WORKING_DIRECTORY = 16, // its dump, and logs to standard output where it cannot
    INTERPRETS_UNSEEN = 32,           // a function that it has not announced leaves no frame
    IS_SET_UP_ON_REQUEST = 64,        // only with --setup, since its reader gives the names
    NEEDS_TMP = 128,           // with its switch, it fails or complains where it cannot write
    NEEDS_WRITABLE_CODE = 256, // and likewise under a W^X policy
};

// Any pointer but the first may be NULL. Lists of strings are made with STRINGS().
struct runtime {
    const char *name;
    // One of these marks the runtime's executable or library.
    const char *exported_symbol;
    bool (*is_own_module)(const struct module *module);
    const struct runtime_reader *reader;
    unsigned traits;

    // Whether the command's own program is this runtime. Unless --setup is given, such a command is
    // launched just as it is, with no other runtime's variables either.
    bool (*is_started_by)(const struct command *command);
    // Changes a command that is about to be launched, whatever program it names. Returns NULL, or
    // why the runtime's code will have no names.
    const char *(*set_up)(struct command *command);
    // The same, so that it samples these events from its start.
    void (*set_up_events)(struct command *command, vm_event_set events);
    // The other way to set it up: a file that it reads as it starts.
    struct {
        const char *name, *text;
        void (*point_to)(struct command *command, const char *directory);
    } hook;
    // Given how one of its processes was started, lists the files that only the set-up caused.
    void (*expect_leftovers)(const struct command *started_as, pid_t inner_pid,
                             struct leftovers *leftovers);
    const char *switches; // what to start it with by hand
    // Whether this build lacks those switches.
    bool (*is_outdated)(const struct module *module);
    // What to tell the user, in sentences. The first lacks its last full stop.
    struct {
        const char *outdated;
        const char *uncompiled;   // when it announces its code, but much of the program has none
        const char *unnamed_code; // about generated code that its reader could not name
        const char *no_symbols;   // about its own binary, if no debug symbols are to be had
    } advice;

    // False, having changed nothing, if the name is not in this runtime's syntax.
    bool (*parse_name)(struct span announced, struct code_name *name);
    enum name_syntax name_syntax;
    // How the names of its tiers begin, other than the most optimised.
    const char *const *baseline_tiers, *const *middle_tiers;
    // Parts of the names of the stubs that a call points to until it has first run.
    const char *const *call_resolvers;
    // A symbol that marks a library of code which the runtime compiled ahead of time.
    const char *image_symbol;
    // The folders of a project below which its relative source paths lie.
    const char *const *source_roots;
    // Zip files with the sources of its library, from the folder of its first module.
    const char *const *source_archives;
    struct vocabulary vocabulary;

    // Whether the runtime's own stacks begin in this function.
    bool (*is_root)(struct span announced);
    // A function with a large frame that runs only once, and how the name of its caller begins.
    struct {
        const char *function, *caller;
    } start_up;
    const char *host_function; // an exported one, in whose frame generated code runs
};
