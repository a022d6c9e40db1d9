// This table lists every runtime. Generic code asks it about a set of them, since one process may
// hold several, as when one language embeds another.
#pragma once

#include "runtimes/common/runtime.h"

// A bit for each place in the table.
typedef uint32_t runtime_set;

enum { MOST_RUNTIMES = 32 };

extern const struct runtime *const runtime_table[];
extern const runtime_set all_runtimes;

static inline size_t runtime_set_first(runtime_set set)
{
    return (size_t)__builtin_ctz(set);
}

// `break` does not end this loop.
#define each_runtime(name, set)                                                                    \
    for (runtime_set rest_ = (set); rest_; rest_ &= rest_ - 1)                                     \
        for (const struct runtime *name = runtime_table[runtime_set_first(rest_)]; name;           \
             name = NULL)

// Empty for NULL.
runtime_set runtime_set_of(const struct runtime *runtime);
// Those of `set` that have the trait.
runtime_set runtimes_with(runtime_set set, enum runtime_trait trait);
// Those that the module is, or has linked into it.
runtime_set runtimes_in_module(const struct module *module);
// The one that compiled the module ahead of time, or NULL.
const struct runtime *runtime_of_image(const struct module *module);

// `present` are the process's runtimes. The caller deinitialises `name->function`.
void runtimes_parse_name(runtime_set present, struct span announced, struct code_name *name);
// The folders in which a relative source path is looked for, from 0 on. NULL after the last.
const char *runtimes_source_root(size_t index);

enum tier_rank { TIER_BASELINE, TIER_MIDDLE, TIER_OPTIMISED };

// A tier that no runtime lists counts as optimised, unless its name begins with "baseline".
enum tier_rank runtimes_rank_tier(struct span tier);
