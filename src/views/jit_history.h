// A JIT's history is what a profile shows of its work: each function's compilations, when they were
// in use, what was deoptimised, and when the program was paused.
#pragma once

#include "views/category.h"
#include "views/deoptimizations.h"

// What a time was taken from. A sample shows only that the code was there by then, or still was.
enum time_basis { BY_SAMPLE, BY_ANNOUNCEMENT, BY_DEOPTIMIZATION };

// Interpreted code counts as one too, so that all of a function's time has a place.
struct compilation {
    uint32_t code, function, process;
    enum category category;
    struct amount self; // the samples whose innermost language frame it was
    uint64_t from, until;
    enum time_basis from_basis, until_basis;
};

struct function_history {
    uint32_t function;
    struct amount self;
    const struct compilation *compilations; // in order of time
    size_t count;
};

// A sample in which the program ran in its language.
struct language_sample {
    uint64_t time, weight;
    uint32_t thread, code;
    uint32_t function; // the innermost, which may have been inlined
    uint8_t activity;
};

struct pause {
    struct profile_pause row;
    uint32_t function; // that was last seen running before it ended, or 0
};

struct jit_history {
    const struct selection *selection; // with all frames
    bool is_of_one_name;               // and not of all functions
    VEC(struct compilation) compilations;
    VEC(struct function_history) functions; // hottest first
    VEC(struct language_sample) samples;    // these three are in order of time
    deoptimization_list deoptimizations;
    VEC(struct pause) pauses;
};

// `pattern` chooses among the functions, and may be NULL.
bool jit_history_init(struct jit_history *history, const struct selection *selection,
                      const char *pattern, struct error *error);
void jit_history_deinit(struct jit_history *history);
