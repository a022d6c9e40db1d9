// What jitscope knows about particular runtimes: how to make each announce its code, how to read
// the names that it announces, and which files that leaves. One file a runtime.
//
// A set-up does not know what the command will start, so each must be harmless everywhere else.
#pragma once

#include "profile/profile.h"
#include "runtimes/common/command.h"
#include "symbols/module.h"
#include "target/leftovers.h"

// An announced name, taken apart. The spans point into it, or are constants.
struct code_name {
    struct buffer function;
    struct span parameters, file, tier;
    uint32_t line;
    enum code_kind kind;
    bool is_runtime; // part of the runtime, not of the user's program
};

// Any pointer but the first may be NULL.
struct runtime {
    const char *name;
    // One of these marks the runtime's executable or library.
    const char *exported_symbol;
    bool (*is_own_module)(const struct module *module);

    // Changes a command that is about to be launched, whatever program it names. Returns NULL, or
    // why the runtime's code will have no names.
    const char *(*set_up)(struct command *command);
    // The other way to set it up: a file that it reads as it starts.
    struct {
        const char *name, *text;
        void (*point_to)(struct command *command, const char *directory);
    } hook;
    // Given how one of its processes was started, lists the files that only the set-up caused.
    void (*expect_leftovers)(const struct command *started_as, pid_t inner_pid,
                             struct leftovers *leftovers);
    const char *switches;    // what to start it with by hand
    const char *without_jit; // what to say of a process that only interprets
    bool reopens_map;        // by name, so it must stay until the process ends

    // False, having changed nothing, if the name is not in this runtime's syntax.
    bool (*parse_name)(struct span announced, struct code_name *name);
    bool has_plain_names; // so that they can be parsed only in its own processes
    // A symbol that marks a library of code which the runtime compiled ahead of time.
    const char *image_symbol;

    // Whether the runtime's own stacks begin in this function.
    bool (*is_root)(struct span announced);
    bool keeps_frame_pointers; // in all generated code that makes calls
    bool has_own_stacks;       // which it leaves for the thread's to call C
    const char *host_function; // an exported one, in whose frame generated code runs
    bool shares_code;          // a forked process runs what its siblings compile
};

extern const struct runtime node_runtime, hotspot_runtime, bun_runtime, python_runtime,
    dotnet_runtime, julia_runtime, erlang_runtime, php_runtime, ruby_runtime, mono_runtime,
    postgres_runtime;

enum { RUNTIME_COUNT = 11 };
extern const struct runtime *const runtimes[RUNTIME_COUNT];

// These two are NULL for most modules.
const struct runtime *runtime_of_module(const struct module *module);
const struct runtime *runtime_of_image(const struct module *module);
// `runtime` is the process's, if it is known. The caller deinitialises `name->function`.
void runtime_parse_name(const struct runtime *runtime, struct span announced,
                        struct code_name *name);
