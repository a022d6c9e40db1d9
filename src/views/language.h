// This header says which of a profile's frames are in a runtime's language, what each stack is
// doing, and whose code each function is. It needs only what a stored profile holds.
//
// A function of the standard library or of anyone's own JIT is in a language. Builtins, stubs,
// bytecode handlers and trampolines are not.
#pragma once

#include "runtimes/table.h"

// Kernel code counts as the kernel only where the collector or the compiler did not call it.
enum activity {
    ACTIVITY_PROGRAM, // with the builtins and native code that it calls, and any native program
    ACTIVITY_COLLECTION,
    ACTIVITY_COMPILER,
    ACTIVITY_RUNTIME,
    ACTIVITY_KERNEL,
    ACTIVITY_WAITING, // off the CPU
    ACTIVITY_COUNT,
};

enum origin {
    ORIGIN_SYSTEM,     // the kernel, and code of which nothing is known
    ORIGIN_RUNTIME,    // its own native code and stubs
    ORIGIN_DEPENDENCY, // a package, the standard library, or a library of the system's
    ORIGIN_OWN,
    ORIGIN_COUNT,
};

// The frames that a view of language frames adds. The first follows the language frames, if there
// are any. The others stand for a whole stack that has none.
enum placeholder {
    PLACEHOLDER_NONE,
    PLACEHOLDER_COLLECTION,
    PLACEHOLDER_COMPILER,
    PLACEHOLDER_RUNTIME,
    PLACEHOLDER_NATIVE,
    PLACEHOLDER_DEPENDENCIES, // only where the user's own frames alone are shown
    PLACEHOLDER_COUNT,
};

// "program", "own", "[garbage collection]" and so on.
extern const char *const activity_names[ACTIVITY_COUNT],
    *const origin_names[ORIGIN_COUNT], *const placeholder_names[PLACEHOLDER_COUNT];

struct language_function {
    uint8_t origin;
    uint8_t role; // private
    bool is_language;
};

struct language_stack {
    // The stack itself or the nearest caller whose frame is in a language, or 0. A compiler that is
    // written in its own language does not count.
    uint32_t innermost;
    uint8_t role;     // private
    bool has_runtime; // some frame is a runtime's own
    bool has_program; // some frame is in a language, or is an interpreter that runs one
};

struct language {
    const struct profile *profile;
    runtime_set runtimes;                // those that the profile has frames of
    runtime_set *owners;                 // by module: the runtimes that it is part of
    bool has_frames;                     // whether any stack has a language frame
    struct language_function *functions; // by function
    struct language_stack *stacks;       // by stack
    uint8_t *thread_roles;               // private
    struct map path_sizes;               // private
};

void language_init(struct language *language, const struct profile *profile);
void language_deinit(struct language *language);

// Also takes the ids of the placeholders' functions, which follow the profile's own in order.
struct language_function language_function_of(const struct language *language, uint32_t function);

// Calls that were inlined into such code are in the language too.
bool language_has_code(const struct language *language, uint32_t code);
// `state` is a sample's.
enum activity language_activity(const struct language *language, uint32_t stack, uint32_t thread,
                                unsigned state);
// The frame that ends a sample's language frames, or that stands in for them.
enum placeholder language_placeholder(const struct language *language, uint32_t stack,
                                      uint32_t thread, unsigned state);
// The end of a source file's path: enough to tell it from every other, and to name its package.
struct span language_short_path(const struct language *language, string_id file);
