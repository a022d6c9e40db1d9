// A selection holds the samples that a view is about: those of one event that pass the user's
// filters, with identical ones counted together.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "views/language_stacks.h"

typedef VEC(const char *) pattern_list;

enum cpu_choice { CPU_BOTH, CPU_ON, CPU_OFF };

enum frame_choice {
    FRAMES_UNSTATED, // all of them
    FRAMES_ALL,
    FRAMES_LANGUAGE,
    FRAMES_OWN,     // language frames, less those of dependencies
    FRAMES_CLEAREST // language frames if the profile is about them, else all
};

extern const char *const frame_choice_names[FRAMES_OWN + 1];

// A sample must pass each part that is set, by matching any one entry of its list.
struct filter {
    const char *event;      // the first by default
    pattern_list functions; // anywhere in the stack: the exact name if there is one, else a part
    pattern_list threads;   // a thread id, or a name in the same way
    pattern_list processes; // likewise
    pattern_list tiers;     // of the innermost language frame
    pattern_list activities;
    uint64_t from, to; // nanoseconds into the recording; `to` is 0 for the end
    enum cpu_choice cpu;
    enum frame_choice frames;
    bool folds_inlines;      // an inlined call counts as part of the function that made it
    bool is_about_functions; // so, unless frames are stated, stacks do not end with classes
    bool is_live;            // the profile still grows, so a tier that matches nothing is no error
};

struct amount {
    uint64_t samples, weight;
};

struct trace {
    uint32_t thread, stack; // the stack has only the chosen frames
    uint8_t end, state;
    uint8_t activity, origin; // the latter is the innermost language frame's, or else the leaf's
    uint32_t object_class;    // a function in MODULE_CLASS, or 0
    struct amount amount;
};

struct selection {
    const struct profile *profile; // with the placeholders, if frames are left out
    enum frame_choice frames;      // all, language or own
    struct language *language;
    struct language_stacks *language_stacks; // NULL where all frames are shown
    struct selection *mixed;                 // likewise
    uint32_t event;
    bool is_filtered, folds_inlines;
    bool has_classes; // the runtime took the samples, and each is about an object
    VEC(struct trace) traces;
    struct amount total, off_cpu;
    struct amount in_language; // what has a language frame
    struct amount activities[ACTIVITY_COUNT];
    uint64_t from, to; // as samples' times
    enum cpu_choice cpu;
    bool *stacks, *threads, *processes, *codes,
        *allowed_activities;   // which rows pass, or NULL for all
    uint8_t *function_kinds;   // of each function's most optimised code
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
// Whether the filters on time, threads and processes let these through.
bool selection_has_deoptimization(const struct selection *selection,
                                  const struct profile_deoptimization *deoptimization);
bool selection_has_pause(const struct selection *selection, const struct profile_pause *pause);
bool selection_is_of_time(const struct selection *selection);
// As a time, as bytes or as a count, whichever the event has.
struct short_text selection_format_weight(const struct selection *selection, uint64_t weight);
// A trace like the sample, with all of its frames and no amount.
struct trace selection_trace_of(const struct selection *selection,
                                const struct profile_sample *sample);
// Whether FRAMES_CLEAREST means language frames.
bool selection_is_about_language(const struct language *language);

// The same samples with every frame, for what is about machine code or about the recording itself.
static inline const struct selection *selection_with_all_frames(const struct selection *selection)
{
    return selection->mixed ? selection->mixed : selection;
}

static inline bool selection_is_placeholder(const struct selection *selection, uint32_t function)
{
    return function >= selection->language->profile->functions.count;
}

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->samples += part.samples;
    sum->weight += part.weight;
}
