// Categories are the kinds of code that graphical views tell apart by colour, whichever runtime
// made them.
#pragma once

#include "profile/profile.h"

enum category {
    CATEGORY_UNKNOWN,
    CATEGORY_KERNEL,
    CATEGORY_NATIVE,
    CATEGORY_INTERPRETED,
    CATEGORY_BASELINE,
    CATEGORY_MIDDLE_TIER,
    CATEGORY_OPTIMISED, // and a JIT's code that states no tier
    CATEGORY_INLINED,
    CATEGORY_COUNT,
};

struct category_style {
    const char *name, *colour;
    const char *firefox_colour; // one of the Firefox Profiler's own
};

extern const struct category_style category_styles[CATEGORY_COUNT];

// As the code's kind, but code without a name is native, or the kernel's, if its module is.
enum code_kind tier_kind_of(const struct profile *profile, const struct profile_code *code);
// The runtime's own name for the tier, or else that of the kind.
struct span tier_name_of(const struct profile *profile, const struct profile_code *code);
enum category category_of(const struct profile *profile, const struct profile_code *code);
