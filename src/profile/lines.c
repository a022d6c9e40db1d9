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
