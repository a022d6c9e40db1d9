// A selection holds the samples that a view is about: those of one event that pass the user's
// filters, with identical ones counted together.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef VEC(const char *) pattern_list;

enum cpu_choice { CPU_BOTH, CPU_ON, CPU_OFF };

// A sample must pass each part that is set, by matching any one entry of its list.
struct filter {
    const char *event;      // the first by default
    pattern_list functions; // anywhere in the stack: the exact name if there is one, else a part
    pattern_list threads;   // a thread id, or a name in the same way
    pattern_list processes; // likewise
    uint64_t from, to;      // nanoseconds into the recording; `to` is 0 for the end
    enum cpu_choice cpu;
    bool folds_inlines; // an inlined call counts as part of the function that made it
};

struct amount {
    uint64_t samples, weight;
};

struct trace {
    uint32_t thread, stack;
    uint8_t end, state;
    struct amount amount;
};

struct selection {
    const struct profile *profile;
    uint32_t event;
    bool is_filtered, folds_inlines;
    VEC(struct trace) traces;
    struct amount total, off_cpu;
    uint64_t from, to; // as samples' times
    enum cpu_choice cpu;
    bool *stacks, *threads, *processes; // which rows pass, or NULL for all
    uint8_t *function_kinds;            // of each function's most optimised code
    uint32_t *first_with_line; // by location: the first with the same function, file and line
    uint32_t *first_with_tier; // by code: the first of the same kind and tier
};

void filter_deinit(struct filter *filter);
// Fails if a filter names something that the profile does not have.
bool selection_init(struct selection *selection, const struct profile *profile,
                    const struct filter *filter, struct error *error);
void selection_deinit(struct selection *selection);
// For views that need times. Gives the part of a sample that is selected, or false for none.
bool selection_take(const struct selection *selection, const struct profile_sample *sample,
                    struct profile_sample *part);

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->samples += part.samples;
    sum->weight += part.weight;
}
