#include "record/timeline.h"

#include "base/clock.h"

// A range is filed once, under its start, at the first level whose buckets are at least as wide as
// it is. So an address can only be covered from its own bucket or the one before, on each level.
enum { LEVEL_COUNT = 7 };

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

static uint64_t bucket_key(unsigned level, uint64_t number)
{
    return number << 3 | level;
}

void timeline_deinit(struct timeline *timeline)
{
    vec_deinit(&timeline->all);
    map_deinit(&timeline->buckets);
}

// The nth map line for a range is the twin of its nth dump record, however far either file lags.
// The dump's has the exact time, so the map's then no longer counts.
static void pair_up(struct timeline *timeline, struct announcement *added)
{
    struct announcement *twin = NULL;
    uint32_t next = timeline->single_count[!added->is_from_map] ? added->next : 0;
    while (next) {
        struct announcement *other = &timeline->all.items[next - 1];
        next = other->next;
        if (other->start != added->start || other->size != added->size || !other->source ||
            other->is_from_map == added->is_from_map)
            continue;
        if (other->has_twin)
            break;
        twin = other;
    }
    if (twin) {
        twin->has_twin = added->has_twin = true;
        timeline->single_count[twin->is_from_map]--;
    } else {
        timeline->single_count[added->is_from_map]++;
    }
}

void timeline_add(struct timeline *timeline, struct announcement announcement)
{
    if (!announcement.size || !vec_reserve(&timeline->all, timeline->all.count + 1))
        return;
    unsigned level = level_of(announcement.size);
    uint64_t key = bucket_key(level, announcement.start >> bucket_bits(level));
    announcement.next = (uint32_t)map_get(&timeline->buckets, key);
    announcement.has_twin = false;
    if (announcement.source)
        pair_up(timeline, &announcement);
    vec_push(&timeline->all, announcement);
    map_set(&timeline->buckets, key, timeline->all.count);
    timeline->used_levels |= 1U << level;
}

// Marks the range of the code that starts at `from` as empty, and gives what was there.
static bool vacate(struct timeline *timeline, uint64_t from, uint64_t time,
                   struct announcement *was)
{
    struct history history = {0};
    history_update(&history, timeline, from);
    const struct announcement *found = history_at(&history, timeline, time).announcement;
    history_deinit(&history);
    if (!found || found->start != from)
        return false;
    *was = *found;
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

static void take_from_bucket(struct history *history, const struct timeline *timeline, uint64_t key,
                             uint64_t address)
{
    for (uint32_t next = (uint32_t)map_get(&timeline->buckets, key); next > history->seen;) {
        const struct announcement *announcement = &timeline->all.items[next - 1];
        if (address - announcement->start < announcement->size)
            vec_push(&history->entries, (struct history_entry){announcement->time, next - 1});
        next = announcement->next;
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
        take_from_bucket(history, timeline, bucket_key(level, number), address);
        take_from_bucket(history, timeline, bucket_key(level, number - 1), address);
    }
    history->seen = timeline->all.count;
    if (history->entries.count == old_count)
        return false;

    // What is new is nearly always also later, and then the whole needs no sorting.
    vec_sort_items(history->entries.items + old_count, history->entries.count - old_count,
                   sizeof *history->entries.items, by_time);
    size_t kept = 0;
    vec_each (entry, &history->entries) {
        const struct announcement *announcement = &timeline->all.items[entry->index];
        if (!announcement->is_from_map || !announcement->has_twin)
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
    if (timeline->parent && history->inherited)
        changed |= history_update(history->inherited, timeline->parent, address);
    return changed;
}

static const struct announcement *code_of(const struct history *history,
                                          const struct timeline *timeline, size_t position)
{
    if (position >= history->entries.count)
        return NULL;
    const struct announcement *announcement =
        &timeline->all.items[history->entries.items[position].index];
    return announcement->source ? announcement : NULL;
}

// What the parent of `child` had at the address when it forked. Of code whose time is too rough to
// tell, only the first counts, and only if nothing was there before it.
static const struct announcement *inherit(const struct history *child_history,
                                          const struct timeline *child)
{
    const struct history *history = child_history->inherited;
    if (!history)
        return NULL;
    size_t count = vec_count_up_to(&history->entries, time, child->fork_time);
    for (const struct announcement *last; count; count--) {
        last = code_of(history, child->parent, count - 1);
        if (!last || last->time + last->later_us * MICROSECOND <= child->fork_time)
            break;
    }
    const struct announcement *found =
        count ? code_of(history, child->parent, count - 1) : inherit(history, child->parent);
    if (found)
        return found;
    found = code_of(history, child->parent, count);
    return found && found->time <= child->fork_time + found->earlier_us * MICROSECOND ? found
                                                                                      : NULL;
}

struct verdict history_at(const struct history *history, const struct timeline *timeline,
                          uint64_t time)
{
    size_t count = vec_count_up_to(&history->entries, time, time);
    struct verdict verdict = {
        .announcement = count ? code_of(history, timeline, count - 1) : inherit(history, timeline),
        .until = count < history->entries.count ? history->entries.items[count].time : UINT64_MAX,
    };
    if (verdict.announcement || count == history->entries.count)
        return verdict;
    size_t last = vec_count_up_to(&history->entries, time, verdict.until) - 1;
    const struct announcement *next = code_of(history, timeline, last);
    verdict.announcement = next && !next->is_moved ? next : NULL;
    verdict.is_late = true;
    verdict.is_ambiguous = last > count && code_of(history, timeline, last - 1);
    return verdict;
}
