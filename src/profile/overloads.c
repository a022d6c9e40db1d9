#include "profile/overloads.h"

#include "base/buffer.h"

// (java.lang.String, int) becomes (String, int).
static void append_without_packages(struct buffer *name, struct span parameters)
{
    size_t word_start = name->count;
    for (size_t i = 0; i < parameters.size; i++) {
        if (parameters.data[i] == '.')
            name->count = word_start;
        else
            buffer_u8(name, (uint8_t)parameters.data[i]);
        if (parameters.data[i] == '(' || parameters.data[i] == ' ')
            word_start = name->count;
    }
}

static string_id longer_name(struct profile *profile, const struct profile_function *function,
                             bool is_whole)
{
    AUTO_BUFFER name = {0};
    struct span plain = profile_text(profile, function->name);
    struct span parameters = profile_text(profile, function->parameters);
    buffer_append(&name, plain.data, plain.size);
    if (is_whole)
        buffer_append(&name, parameters.data, parameters.size);
    else
        append_without_packages(&name, parameters);
    return profile_string(profile, buffer_span(&name));
}

static void count_use(struct map *uses, string_id name)
{
    map_set(uses, name, map_get(uses, name) + 1);
}

// A hash keeps two functions in rows of their own, but would tell their author nothing.
static bool has_readable_parameters(const struct profile *profile,
                                    const struct profile_function *function)
{
    return function->parameters &&
           !span_starts_with(profile_text(profile, function->parameters), "#");
}

void overloads_tell_apart(struct profile *profile, const bool *is_sampled)
{
    CLEANUP(map_deinit) struct map uses = {0};
    profile_each (function, &profile->functions) {
        if (has_readable_parameters(profile, function) &&
            is_sampled[function - profile->functions.items])
            count_use(&uses, function->name);
    }
    profile_each (function, &profile->functions) {
        if (function->parameters && map_get(&uses, function->name) > 1)
            count_use(&uses, longer_name(profile, function, false));
    }
    profile_each (function, &profile->functions) {
        if (!has_readable_parameters(profile, function) || map_get(&uses, function->name) < 2)
            continue;
        string_id shorter = longer_name(profile, function, false);
        function->name =
            map_get(&uses, shorter) > 1 ? longer_name(profile, function, true) : shorter;
    }
}
