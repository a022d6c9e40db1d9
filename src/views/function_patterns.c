#include "views/function_patterns.h"

// For NAME@PLACE, where the place is whole parts of `directory/file:line:column`.
static bool is_named_with_place(const struct profile *profile,
                                const struct profile_function *function, const char *pattern)
{
    struct span wanted = span_of(pattern);
    if (!function->file || !span_take_prefix(&wanted, profile_text(profile, function->name).data) ||
        !span_take_prefix(&wanted, "@") || !wanted.size)
        return false;
    span_take_prefix(&wanted, "/");
    AUTO_FREE char *part = memory_format("/%.*s:", SPAN_ARGS(wanted));
    AUTO_FREE char *place = memory_format("/%s:%u:%u:", profile_text(profile, function->file).data,
                                          function->line, function->column);
    return strstr(place, part);
}

// A name has its parameters only if another overload happened to be sampled.
static bool is_overload_of(const struct profile *profile, const struct profile_function *function,
                           const char *pattern)
{
    struct span name = profile_text(profile, function->name);
    return function->parameters && span_take_prefix(&name, pattern) && span_starts_with(name, "(");
}

bool function_matches(const struct profile *profile, uint32_t function, const char *pattern,
                      bool exactly)
{
    const struct profile_function *row = &profile->functions.items[function];
    struct span name = profile_text(profile, row->name);
    if (!exactly)
        return span_contains(name, pattern);
    return span_is(name, pattern) || is_overload_of(profile, row, pattern) ||
           is_named_with_place(profile, row, pattern);
}
