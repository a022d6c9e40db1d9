#include "views/category.h"

#include "runtimes/table.h"

const struct category_style category_styles[CATEGORY_COUNT] = {
    [CATEGORY_UNKNOWN] = {"Unknown", "#c9ccd1", "grey"},
    [CATEGORY_KERNEL] = {"Kernel", "#c9a7e8", "purple"},
    [CATEGORY_NATIVE] = {"Native", "#a3bbe8", "blue"},
    [CATEGORY_INTERPRETED] = {"Interpreted", "#f5a877", "orange"},
    [CATEGORY_BASELINE] = {"Baseline JIT", "#f2d065", "yellow"},
    [CATEGORY_MIDDLE_TIER] = {"Mid-tier JIT", "#bfdb70", "brown"},
    [CATEGORY_OPTIMISED] = {"Optimised JIT", "#63c996", "green"},
    [CATEGORY_INLINED] = {"Inlined", "#8adbe0", "lightblue"},
};

static enum category category_of_tier(struct span tier)
{
    enum tier_rank rank = runtimes_rank_tier(tier);
    if (rank == TIER_BASELINE)
        return CATEGORY_BASELINE;
    return rank == TIER_MIDDLE ? CATEGORY_MIDDLE_TIER : CATEGORY_OPTIMISED;
}

enum code_kind tier_kind_of(const struct profile *profile, const struct profile_code *code)
{
    if (code->kind != CODE_UNKNOWN)
        return code->kind;
    uint32_t module = profile->functions.items[code->function].module;
    struct span path = profile_text(profile, profile->modules.items[module].path);
    if (span_is(path, MODULE_KERNEL))
        return CODE_KERNEL;
    return module && !span_is(path, MODULE_ANONYMOUS) && !span_is(path, MODULE_JIT) ? CODE_NATIVE
                                                                                    : CODE_UNKNOWN;
}

struct span tier_name_of(const struct profile *profile, const struct profile_code *code)
{
    struct span name = profile_text(profile, profile->functions.items[code->function].name);
    if (code->kind == CODE_UNKNOWN &&
        (span_is(name, FUNCTION_BLOCKED) || span_is(name, FUNCTION_RUNNABLE)))
        return span_of("waiting");
    return code_is_generated(code->kind) && code->tier
               ? profile_text(profile, code->tier)
               : span_of(code_kind_name(tier_kind_of(profile, code)));
}

enum category category_of(const struct profile *profile, const struct profile_code *code)
{
    switch (tier_kind_of(profile, code)) {
    case CODE_NATIVE:
        return CATEGORY_NATIVE;
    case CODE_KERNEL:
        return CATEGORY_KERNEL;
    case CODE_INTERPRETED:
        return CATEGORY_INTERPRETED;
    case CODE_JIT:
        // A runtime's stubs belong to no tier.
        if (!code->tier && (profile->functions.items[code->function].flags & FUNCTION_IS_RUNTIME))
            return CATEGORY_NATIVE;
        return category_of_tier(profile_text(profile, code->tier));
    default:
        return CATEGORY_UNKNOWN;
    }
}
