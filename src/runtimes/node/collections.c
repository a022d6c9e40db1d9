#include "runtimes/node/collections.h"

#include "base/clock.h"

enum {
    HEAP_PAGE = 1 << 18,
    PAGE_METADATA = 8,
    SEARCHED_SIZE = 1024,
    MOST_COUNTERS = 256,
    MOST_INEFFECTIVE = 4,
    STATE_FULL_COLLECTION = 2,
    CALM_MARGIN = 20, // times as long as the time that was not seen
};

// About how long the recorder takes to come to its first samples, several times over.
#define START_UP (500 * MILLISECOND)
#define FREQUENT (200 * MILLISECOND)

void collections_deinit(struct collections *collections)
{
    vec_deinit(&collections->counters);
    map_deinit(&collections->pages);
}

// Its offset in the Heap differs from build to build, but its neighbours do not: the count of all
// collections, that of ineffective ones, and a random address whose lower half is 0. A limit
// of 4 GB can look the same, but the limits come first.
static bool find_counter(struct v8_heap *heap, uint64_t address, struct collection_counter *counter)
{
    AUTO_BUFFER bytes = {0};
    counter->address = 0;
    heap_read_bytes(heap, address, SEARCHED_SIZE, &bytes);
    for (struct cursor rest = cursor_over(buffer_span(&bytes)); cursor_left(&rest);
         cursor_skip(&rest, sizeof(uint64_t))) {
        struct cursor fields = rest;
        uint32_t full = cursor_u32(&fields), all = cursor_u32(&fields);
        uint32_t ineffective = cursor_u32(&fields);
        cursor_u32(&fields);
        uint64_t region = cursor_u64(&fields);
        if (full <= all && ineffective <= MOST_INEFFECTIVE && region >> 32 && !(uint32_t)region &&
            !(region >> ADDRESS_BITS))
            *counter = (struct collection_counter){address + rest.offset, full, false};
    }
    return counter->address;
}

void collections_watch(struct collections *collections, uint64_t pointer)
{
    struct v8_heap *heap = collections->heap;
    uint64_t page = pointer - pointer % HEAP_PAGE;
    if (map_get(&collections->pages, page) || collections->counters.count == MOST_COUNTERS)
        return;
    map_set(&collections->pages, page, 1);
    uint64_t header =
        heap->version->page.has_metadata ? heap_read_word(heap, page + PAGE_METADATA) : page;
    struct collection_counter counter;
    if (!find_counter(heap, heap_read_word(heap, header + heap->version->page.heap), &counter)) {
        collections->has_unwatched_heap = true;
        return;
    }
    vec_each (known, &collections->counters) {
        if (known->address == counter.address)
            return;
    }
    vec_push(&collections->counters, counter);
    // Nothing says when the earlier ones came, but their rate says whether one has just now.
    uint64_t now = clock_now();
    if (counter.count > (now - collections->started_at) / START_UP)
        collections->calm_since = now;
}

// The count goes up as a collection begins, and objects move until it has ended.
static bool has_collected(struct v8_heap *heap, struct collection_counter *counter)
{
    uint8_t distance = heap->version->state_before_counter;
    AUTO_BUFFER bytes = {0};
    heap_read_bytes(heap, counter->address - distance, distance + sizeof counter->count, &bytes);
    struct cursor fields = cursor_over(buffer_span(&bytes));
    struct collection_counter before = *counter;
    counter->is_collecting = cursor_u32(&fields) == STATE_FULL_COLLECTION;
    cursor_seek(&fields, distance);
    counter->count = cursor_u32(&fields);
    return counter->count != before.count || counter->is_collecting || before.is_collecting;
}

// Nothing says what a process did between the last look and its end, except how often it collected.
static void look_again(struct collections *collections)
{
    struct v8_heap *heap = collections->heap;
    uint64_t now = clock_now(), unseen = now - collections->polled_at;
    bool was_frequent =
        collections->calm_since &&
        collections->polled_at < collections->calm_since + MAX(FREQUENT, CALM_MARGIN * unseen);
    collections->polled_at = now;
    vec_each (counter, &collections->counters) {
        bool has_changed = has_collected(heap, counter);
        if (heap->is_gone ? was_frequent : has_changed) {
            collections->calm_since = clock_now();
            map_deinit(&collections->pages);
            collections->has_unwatched_heap = false; // until its pages are met again
        }
    }
}

bool collections_came_between(struct collections *collections, uint64_t from, uint64_t until)
{
    if (collections->polled_at < until)
        look_again(collections);
    return collections->calm_since > from;
}

bool collections_were_calm(struct collections *collections, uint64_t from, uint64_t until)
{
    return collections->counters.count == 1 && !collections->has_unwatched_heap &&
           *collections->thread_ended_at < from &&
           !collections_came_between(collections, from, until) && !collections->heap->is_gone;
}

uint64_t collections_count_changes(struct collections *collections, uint64_t time)
{
    collections->change_count +=
        collections_came_between(collections, collections->last_sample_at, time);
    collections->last_sample_at = time;
    return collections->change_count;
}
