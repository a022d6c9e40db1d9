#include "formats/jitdump_matcher.h"

#include "formats/jitdump_unwind.h"

void jitdump_matcher_deinit(struct jitdump_matcher *matcher)
{
    map_deinit(&matcher->debug_by_address);
    map_deinit(&matcher->unwinding_by_address);
    *matcher = (struct jitdump_matcher){0};
}

static void note_unwinding_info(struct jitdump_matcher *matcher,
                                const struct jitdump_unwinding_info *info, uint64_t offset)
{
    matcher->next_unwinding = jitdump_unwind_has_rules(info) ? offset : 0;
    struct eh_frame_reader reader = {0};
    if (!matcher->next_unwinding || !jitdump_unwind_locate_anchored(info, 0, &reader.section))
        return;
    for (struct eh_frame_fde fde; eh_frame_next(&reader, &fde);)
        map_set(&matcher->unwinding_by_address, (uint32_t)fde.start, offset);
}

void jitdump_matcher_note(struct jitdump_matcher *matcher, const struct jitdump_record *record,
                          uint64_t offset)
{
    if (record->type == JITDUMP_DEBUG_INFO && !record->debug_info.message.kind) {
        map_set(&matcher->debug_by_address, record->debug_info.address, offset);
        jitdump_lines_count_shift(&record->debug_info, &matcher->shift_counts);
    } else if (record->type == JITDUMP_UNWINDING_INFO) {
        note_unwinding_info(matcher, &record->unwinding_info, offset);
    }
}

static uint64_t take(struct map *by_address, uint64_t address)
{
    uint64_t offset = map_get(by_address, address);
    map_remove(by_address, address);
    return offset;
}

struct jitdump_function jitdump_matcher_take(struct jitdump_matcher *matcher,
                                             const struct jitdump_load *load, uint64_t offset)
{
    uint64_t anchored = take(&matcher->unwinding_by_address, (uint32_t)load->address);
    struct jitdump_function function = {
        .load = offset,
        .debug_info = take(&matcher->debug_by_address, load->address),
        .unwinding_info = anchored ? anchored : matcher->next_unwinding,
    };
    matcher->next_unwinding = 0;
    return function;
}
