#include "jitcode/timeline.h"

#include "base/clock.h"

// A range is filed once, under its start, at the first level whose buckets are at least as wide as
// it is. So an address can only be covered from its own bucket or the one before, on each level.
enum { LEVEL_COUNT = 7, FEWEST_CHAINS = 64, LARGEST_ITEM_STEP = INT32_MAX };

static unsigned bucket_bits(unsigned level)
{
    return 8 + 4 * level;
}

static unsigned level_of(uint32_t size)
{
    unsigned level = 0;
    while (size > UINT64_C(1) << bucket_bits(level))
        level++;
    return level;
}

struct bucket {
    unsigned level;
    uint64_t number;
};

static struct bucket bucket_of(const struct timeline_range *range)
{
    unsigned level = level_of(range->size);
    return (struct bucket){level, range->start >> bucket_bits(level)};
}

// Buckets share chains. Neighbours get neighbouring ones, since code is mostly announced in order.
static uint32_t *chain_of(const struct timeline *timeline, struct bucket bucket)
{
    uint64_t region = (bucket.number >> 8 << 3 | bucket.level) * 0x9e3779b97f4a7c15 >> 32;
    return &timeline->chains[(region + bucket.number) & (timeline->chain_count - 1)];
}

void timeline_deinit(struct timeline *timeline)
{
    vec_deinit(&timeline->all);
    vec_deinit(&timeline->origins);
    free(timeline->chains);
    timeline->chains = NULL;
}

static const struct timeline_origin *origin_of(const struct timeline *timeline, size_t index)
{
    return &timeline->origins.items[timeline->all.items[index].origin];
}

struct announcement timeline_get(const struct timeline *timeline, size_t index)
{
    const struct timeline_range *range = &timeline->all.items[index];
    const struct timeline_origin *origin = origin_of(timeline, index);
    return (struct announcement){
        .start = range->start,
        .time = origin->time,
        .source = origin->source,
        .item = origin->item + range->item_step,
        .size = range->size,
        .earlier_us = origin->earlier_us,
        .later_us = origin->later_us,
        .is_from_map = origin->is_from_map,
        .is_moved = origin->is_moved,
        .is_in_both_files = range->is_in_both_files,
    };
}

static void link_range(struct timeline *timeline, size_t index)
{
    struct timeline_range *range = &timeline->all.items[index];
    struct bucket bucket = bucket_of(range);
    uint32_t *chain = chain_of(timeline, bucket);
    range->next = *chain;
    *chain = (uint32_t)index + 1;
    timeline->used_levels |= 1U << bucket.level;
}

// The target chooses how much it announces. What does not fit stays unnamed.
static bool make_room(struct timeline *timeline)
{
    if (!vec_try_reserve(&timeline->all, timeline->all.count + 1))
        return false;
    if (timeline->all.count / 2 < timeline->chain_count)
        return true;
    size_t count = MAX(timeline->chain_count * 4, FEWEST_CHAINS);
    VEC(uint32_t) chains = {0};
    if (!vec_try_reserve(&chains, count))
        return false;
    free(timeline->chains);
    timeline->chains = memset(chains.items, 0, count * sizeof *chains.items);
    timeline->chain_count = count;
    for (size_t index = 0; index < timeline->all.count; index++)
        link_range(timeline, index);
    return true;
}

static void note_origin(struct timeline *timeline, const struct announcement *added)
{
    const struct timeline_origin *last =
        timeline->origins.count ? vec_last(&timeline->origins) : NULL;
    if (last && last->source == added->source && last->time == added->time &&
        added->item - last->item <= LARGEST_ITEM_STEP && last->earlier_us == added->earlier_us &&
        last->later_us == added->later_us && last->is_from_map == added->is_from_map &&
        last->is_moved == added->is_moved)
        return;
    vec_push(&timeline->origins,
             (struct timeline_origin){added->source, added->time, added->item, added->earlier_us,
                                      added->later_us, added->is_from_map, added->is_moved});
}

// The nth map line for a range goes with its nth dump record, however far either file lags.
// The dump's has the exact time, so the map's then no longer counts.
static void pair_up(struct timeline *timeline, struct timeline_range *added, bool is_from_map)
{
    struct timeline_range *match = NULL;
    for (uint32_t next = timeline->single_count[!is_from_map] ? added->next : 0; next;) {
        struct timeline_range *other = &timeline->all.items[next - 1];
        const struct timeline_origin *origin = origin_of(timeline, next - 1);
        next = other->next;
        if (other->start != added->start || other->size != added->size || !origin->source ||
            origin->is_from_map == is_from_map)
            continue;
        if (other->is_in_both_files)
            break;
        match = other;
    }
    if (match) {
        match->is_in_both_files = added->is_in_both_files = true;
        timeline->single_count[!is_from_map]--;
    } else {
        timeline->single_count[is_from_map]++;
    }
}

static struct timeline_range *append(struct timeline *timeline, struct announcement announcement)
{
    if (!announcement.size || timeline->all.count == UINT32_MAX || !make_room(timeline))
        return NULL;
    note_origin(timeline, &announcement);
    struct timeline_range *range = &timeline->all.items[timeline->all.count];
    *range = (struct timeline_range){
        .start = announcement.start,
        .size = announcement.size,
        .origin = (uint32_t)timeline->origins.count - 1,
        .item_step = (announcement.item - vec_last(&timeline->origins)->item) & LARGEST_ITEM_STEP,
    };
    link_range(timeline, timeline->all.count++);
    return range;
}

void timeline_add(struct timeline *timeline, struct announcement announcement)
{
    struct timeline_range *range = append(timeline, announcement);
    if (range && announcement.source)
        pair_up(timeline, range, announcement.is_from_map);
}

void timeline_restore(struct timeline *timeline, struct announcement announcement)
{
    struct timeline_range *range = append(timeline, announcement);
    if (!range || !announcement.source)
        return;
    range->is_in_both_files = announcement.is_in_both_files;
    timeline->single_count[announcement.is_from_map] += !announcement.is_in_both_files;
}

// Marks the range of the code that starts at `from` as empty, and gives what was there.
static bool vacate(struct timeline *timeline, uint64_t from, uint64_t time,
                   struct announcement *was)
{
    *was = timeline_at(timeline, from, time);
    if (!was->source || was->start != from)
        return false;
    timeline_add(timeline, (struct announcement){.start = from, .size = was->size, .time = time});
    return true;
}

void timeline_retire(struct timeline *timeline, uint64_t start, uint64_t time)
{
    vacate(timeline, start, time, &(struct announcement){0});
}

bool timeline_move(struct timeline *timeline, uint64_t from, uint64_t to, uint64_t time)
{
    struct announcement moved;
    if (!vacate(timeline, from, time, &moved))
        return false;
    moved.start = to;
    moved.time = time;
    moved.is_moved = true;
    timeline_add(timeline, moved);
    return true;
}

void history_deinit(struct history *history)
{
    vec_deinit(&history->entries);
    if (history->inherited)
        history_deinit(history->inherited);
    free(history->inherited);
}

static int by_time(const void *left, const void *right)
{
    const struct history_entry *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->index, b->index);
}

static void take_from_bucket(struct history *history, const struct timeline *timeline,
                             struct bucket bucket, uint64_t address)
{
    for (uint32_t next = *chain_of(timeline, bucket); next > history->seen;) {
        const struct timeline_range *range = &timeline->all.items[next - 1];
        if (address - range->start < range->size && bucket_of(range).level == bucket.level &&
            bucket_of(range).number == bucket.number)
            vec_push(&history->entries,
                     (struct history_entry){origin_of(timeline, next - 1)->time, next - 1});
        next = range->next;
    }
}

static bool update_own(struct history *history, const struct timeline *timeline, uint64_t address)
{
    if (history->seen == timeline->all.count)
        return false;
    size_t old_count = history->entries.count;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        if (!(timeline->used_levels >> level & 1))
            continue;
        uint64_t number = address >> bucket_bits(level);
        take_from_bucket(history, timeline, (struct bucket){level, number}, address);
        take_from_bucket(history, timeline, (struct bucket){level, number - 1}, address);
    }
    history->seen = timeline->all.count;
    if (history->entries.count == old_count)
        return false;

    // What is new is nearly always also later, and then the whole needs no sorting.
    vec_sort_items(history->entries.items + old_count, history->entries.count - old_count,
                   sizeof *history->entries.items, by_time);
    size_t kept = 0;
    vec_each (entry, &history->entries) {
        if (!timeline->all.items[entry->index].is_in_both_files ||
            !origin_of(timeline, entry->index)->is_from_map)
            history->entries.items[kept++] = *entry;
    }
    history->entries.count = kept;
    vec_sort(&history->entries, by_time);
    return true;
}

bool history_update(struct history *history, const struct timeline *timeline, uint64_t address)
{
    bool changed = update_own(history, timeline, address);
    if (timeline->parent && !history->inherited)
        history->inherited = memory_zeroed(1, sizeof *history->inherited);
    if (timeline->parent)
        changed |= history_update(history->inherited, timeline->parent, address);
    return changed;
}

static struct announcement code_of(const struct history *history, const struct timeline *timeline,
                                   size_t position)
{
    return position < history->entries.count
               ? timeline_get(timeline, history->entries.items[position].index)
               : (struct announcement){0};
}

// What the parent of `child` had at the address when it forked. Of code whose time is too rough to
// tell, only the first counts, and only if nothing was there before it.
static struct announcement inherit(const struct history *child_history,
                                   const struct timeline *child)
{
    const struct history *history = child_history->inherited;
    if (!history)
        return (struct announcement){0};
    size_t count = vec_count_up_to(&history->entries, time, child->fork_time);
    for (; count; count--) {
        struct announcement last = code_of(history, child->parent, count - 1);
        if (!last.source || last.time + last.later_us * MICROSECOND <= child->fork_time)
            break;
    }
    struct announcement found =
        count ? code_of(history, child->parent, count - 1) : inherit(history, child->parent);
    if (found.source)
        return found;
    found = code_of(history, child->parent, count);
    return found.time <= child->fork_time + found.earlier_us * MICROSECOND
               ? found
               : (struct announcement){0};
}

struct code_lookup history_at(const struct history *history, const struct timeline *timeline,
                              uint64_t time)
{
    size_t count = vec_count_up_to(&history->entries, time, time);
    struct code_lookup lookup = {
        .code = count ? code_of(history, timeline, count - 1) : inherit(history, timeline),
        .until = count < history->entries.count ? history->entries.items[count].time : UINT64_MAX,
    };
    if (lookup.code.source || count == history->entries.count)
        return lookup;
    size_t last = vec_count_up_to(&history->entries, time, lookup.until) - 1;
    struct announcement next = code_of(history, timeline, last);
    if (!next.is_moved)
        lookup.code = next;
    lookup.is_late = true;
    lookup.is_tied = last > count && code_of(history, timeline, last - 1).source;
    return lookup;
}

struct announcement timeline_at(const struct timeline *timeline, uint64_t address, uint64_t time)
{
    CLEANUP(history_deinit) struct history history = {0};
    history_update(&history, timeline, address);
    return history_at(&history, timeline, time).code;
}
