// A vocabulary tells views what a runtime's frames are doing and whose code they are, from nothing
// but the names in a stored profile. Each list holds patterns, in which * stands for any text, and
// may be NULL.
#pragma once

#include "base/span.h"

typedef const char *const *name_patterns;

struct vocabulary {
    // The base names of the runtime's own executables and libraries.
    name_patterns modules;
    // Functions that run the program's code. They also mark a module as the runtime's.
    name_patterns interpreter;
    // Functions of those modules, or whole modules, below which all time is of one activity.
    name_patterns collector, compiler, services;
    // These place a stack that has none of those functions, as in a stripped runtime.
    name_patterns collector_threads, compiler_threads;
    // The symbols, or the modules, of code in the language that was compiled ahead of time.
    name_patterns precompiled;
    // The source files and the function names of the standard library and of other packages.
    name_patterns library_files, library_functions;
    // The folders that packages are installed in, between slashes. These are not patterns.
    const char *const *package_folders;
};

bool name_patterns_match(name_patterns patterns, struct span name);
