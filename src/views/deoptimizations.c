#include "views/deoptimizations.h"

struct deoptimization_group deoptimization_group_of(const struct profile *profile,
                                                    const struct profile_deoptimization *row)
{
    const struct profile_location *location = &profile->locations.items[row->location];
    uint32_t function = profile->codes.items[row->code].function;
    return (struct deoptimization_group){
        .function = function,
        .reason = row->note ? row->note : row->reason,
        .file = location->line ? location->file : 0,
        .line = location->line,
        .inner_function = location->function ? location->function : function,
        .count = 1,
        .first_time = row->time,
    };
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct deoptimization_group *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count)
                                : COMPARE(a->first_time, b->first_time);
}

void deoptimizations_group(const struct profile *profile, const struct profile_deoptimization *rows,
                           size_t count, deoptimization_groups *groups)
{
    CLEANUP(interner_deinit) struct interner keys = {0};
    for (size_t i = 0; i < count; i++) {
        struct deoptimization_group one = deoptimization_group_of(profile, &rows[i]);
        const uint32_t key[] = {one.function, one.reason, one.file, one.line};
        uint32_t id = interner_add(&keys, (struct span){(const char *)key, sizeof key});
        if (id > groups->count) {
            vec_push(groups, one);
        } else if (id) {
            groups->items[id - 1].count++;
            groups->items[id - 1].first_time = MIN(groups->items[id - 1].first_time, rows[i].time);
        }
    }
    vec_sort(groups, most_frequent_first);
}

const char *deoptimization_reason(const struct profile *profile, string_id reason)
{
    return reason ? profile_text(profile, reason).data : "an unknown reason";
}

void deoptimization_describe(const struct selection *selection,
                             const struct deoptimization_group *group, struct buffer *text)
{
    const struct profile *profile = selection->profile;
    buffer_format(text, "%s", deoptimization_reason(profile, group->reason));
    if (group->line)
        buffer_format(text, ", at %.*s:%u",
                      SPAN_ARGS(language_short_path(selection->language, group->file)),
                      group->line);
    if (group->inner_function != group->function)
        buffer_format(
            text, " in %s",
            profile_text(profile, profile->functions.items[group->inner_function].name).data);
}
