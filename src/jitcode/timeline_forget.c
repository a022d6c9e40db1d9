// Announcements cover the address space, the newest first. One that covers nothing new is hidden.
#include "jitcode/timeline.h"

struct edge {
    uint64_t address;
    size_t next_uncovered; // leads to the first stretch from this edge on that is not covered
};

typedef VEC(struct edge) edges;

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct edge *)left)->address, ((const struct edge *)right)->address);
}

static int newest_first(const void *left, const void *right)
{
    const struct history_entry *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(b->index, a->index);
}

static uint64_t end_of(const struct announcement *code)
{
    return code->start + MIN(code->size, UINT64_MAX - code->start);
}

static size_t find_uncovered(edges *all, size_t index)
{
    struct edge *items = all->items;
    while (items[index].next_uncovered != index)
        index = items[index].next_uncovered = items[items[index].next_uncovered].next_uncovered;
    return index;
}

static bool cover(edges *all, const struct announcement *code)
{
    size_t end = vec_count_up_to(all, address, end_of(code)) - 1;
    size_t index = vec_count_up_to(all, address, code->start) - 1;
    bool shows = false;
    for (; (index = find_uncovered(all, index)) < end; index++) {
        shows |= all->items[index].address < all->items[index + 1].address;
        all->items[index].next_uncovered = index + 1;
    }
    return shows;
}

static void mark_hidden(const struct timeline *timeline, uint64_t time, bool *is_hidden)
{
    edges all = {0};
    VEC(struct history_entry) order = {0};
    for (uint32_t index = 0; index < timeline->all.count; index++) {
        struct announcement code = timeline_get(timeline, index);
        is_hidden[index] = code.is_from_map && code.is_in_both_files;
        if (code.time > time || is_hidden[index])
            continue;
        vec_push(&all, (struct edge){.address = code.start});
        vec_push(&all, (struct edge){.address = end_of(&code)});
        vec_push(&order, (struct history_entry){code.time, index});
    }
    vec_sort(&all, by_address);
    vec_sort(&order, newest_first);
    for (size_t i = 0; i < all.count; i++)
        all.items[i].next_uncovered = i;
    for (size_t i = 0; i < order.count; i++) {
        struct announcement code = timeline_get(timeline, order.items[i].index);
        is_hidden[order.items[i].index] = !cover(&all, &code);
    }
    vec_deinit(&all);
    vec_deinit(&order);
}

void timeline_forget(struct timeline *timeline, uint64_t time,
                     bool (*is_mapped)(const void *context, uint64_t address), const void *context)
{
    AUTO_FREE bool *is_hidden = memory_zeroed(timeline->all.count, sizeof *is_hidden);
    mark_hidden(timeline, time, is_hidden);
    struct timeline kept = {.parent = timeline->parent, .fork_time = timeline->fork_time};
    for (size_t index = 0; index < timeline->all.count; index++) {
        struct announcement code = timeline_get(timeline, index);
        if (!is_hidden[index] && (code.time > time || is_mapped(context, code.start)))
            timeline_restore(&kept, code);
    }
    timeline_deinit(timeline);
    *timeline = kept;
}
