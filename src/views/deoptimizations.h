// A group is all the deoptimisations of one function that had one reason on one line.
#pragma once

#include "views/selection.h"

struct deoptimization_group {
    uint32_t function; // whose code was left, or 0 if that is not known
    string_id reason, file;
    uint32_t line;
    uint32_t inner_function; // that the line is in, which may have been inlined
    uint64_t count, first_time;
};

typedef VEC(struct deoptimization_group) deoptimization_groups;
typedef VEC(struct profile_deoptimization) deoptimization_list;

// The most frequent first.
void deoptimizations_group(const struct profile *profile, const struct profile_deoptimization *rows,
                           size_t count, deoptimization_groups *groups);
// A group of one.
struct deoptimization_group deoptimization_group_of(const struct profile *profile,
                                                    const struct profile_deoptimization *row);
// Never empty.
const char *deoptimization_reason(const struct profile *profile, string_id reason);
// Appends, say, `wrong map, at shapes.js:12 in area`.
void deoptimization_describe(const struct selection *selection,
                             const struct deoptimization_group *group, struct buffer *text);
