// What jitscope knows about particular runtimes: how to make each announce its code, how to read
// the names that it announces, and which files that leaves. One file a runtime.
#pragma once

#include "capture/leftovers.h"
#include "profile/profile.h"
#include "runtimes/command.h"
#include "symbols/module.h"

// An announced name, taken apart. The spans point into it, or are constants.
struct code_name {
    struct buffer function;
    struct span parameters, file, tier;
    uint32_t line;
    enum code_kind kind;
    bool is_runtime; // part of the runtime, not of the user's program
};

struct runtime {
    const char *name;
    const char *exported_symbol; // marks the runtime's executable or library
    const char *switches;        // what to start it with by hand; NULL if it needs none
    bool has_plain_names;        // so that they can be parsed only in its own processes

    // Changes a command that is about to be launched, whatever program it names. Returns NULL, or
    // why the runtime's code will have no names.
    const char *(*set_up)(struct command *command);
    // Given how one of its processes was started, lists the files that only the set-up caused.
    // May be NULL.
    void (*expect_leftovers)(const struct command *started_as, pid_t inner_pid,
                             struct leftovers *leftovers);
    // False, having changed nothing, if the name is not in this runtime's syntax.
    bool (*parse_name)(struct span announced, struct code_name *name);
};

extern const struct runtime node_runtime, jvm_runtime;

enum { RUNTIME_COUNT = 2 };
extern const struct runtime *const runtimes[RUNTIME_COUNT];

// NULL for a module that is no runtime's.
const struct runtime *runtime_of_module(const struct module *module);
// `runtime` is the process's, if it is known. The caller deinitialises `name->function`.
void runtime_parse_name(const struct runtime *runtime, struct span announced,
                        struct code_name *name);
