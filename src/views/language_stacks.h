// Language stacks are a profile's stacks with only their language frames. They are further rows in
// a copy of the profile, so any view can show them, and every id of the original keeps its meaning.
#pragma once

#include "views/language.h"

struct language_stacks {
    const struct language *language;
    struct profile profile; // it borrows the tables that it adds nothing to
    uint32_t *shown;        // by original stack
    uint32_t *collecting;   // likewise, with the collector's frame after it, where that is needed
    uint32_t roots[PLACEHOLDER_COUNT]; // each placeholder as a whole stack
};

// With `is_own_only`, the frames of dependencies are left out as well.
void language_stacks_init(struct language_stacks *stacks, const struct language *language,
                          bool is_own_only);
void language_stacks_deinit(struct language_stacks *stacks);
// What to show for a sample of the original profile.
uint32_t language_stacks_find(const struct language_stacks *stacks,
                              const struct profile_sample *sample);
