#include "profile/lines.h"

static int by_code_and_offset(const void *left, const void *right)
{
    const struct profile_line *a = left, *b = right;
    return COMPARE(map_pair_key(a->code, a->offset), map_pair_key(b->code, b->offset));
}

void lines_prepare(struct profile *profile)
{
    vec_sort(&profile->lines, by_code_and_offset);
    profile_each (frame, &profile->frames)
        frame->location = lines_location_at(profile, frame->code, frame_blamed_offset(frame));
}

void lines_list_inlined(const struct profile *profile, uint32_t code, function_list *functions)
{
    CLEANUP(map_deinit) struct map seen = {0};
    const struct profile_location *locations = profile->locations.items;
    for (size_t row = vec_count_up_to(&profile->lines, code, code - 1);
         row < profile->lines.count && profile->lines.items[row].code == code; row++) {
        for (uint32_t id = profile->lines.items[row].location; locations[id].caller;
             id = locations[id].caller) {
            if (!map_get(&seen, locations[id].function))
                vec_push(functions, locations[id].function);
            map_set(&seen, locations[id].function, 1);
        }
    }
}

uint32_t lines_location_at(const struct profile *profile, uint32_t code, uint64_t offset)
{
    struct profile_line wanted = {code, (uint32_t)offset, 0};
    size_t low = 1, high = offset <= UINT32_MAX ? profile->lines.count : 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_code_and_offset(&profile->lines.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct profile_line *line = &profile->lines.items[low - 1];
    return line->code == code ? line->location : 0;
}
