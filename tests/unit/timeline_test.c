#include "record/jit_source.h"
#include "record/mappings.h"
#include "unit.h"

static struct jit_source source;

static void add(struct timeline *timeline, uint64_t item, uint64_t time, bool is_from_map)
{
    timeline_add(timeline, (struct announcement){.start = 0x1000,
                                                 .size = 16,
                                                 .time = time,
                                                 .source = &source,
                                                 .item = item,
                                                 .is_from_map = is_from_map});
}

static uint64_t item_at(const struct timeline *timeline, uint64_t address, uint64_t time)
{
    CLEANUP(history_deinit) struct history history = {0};
    history_update(&history, timeline, address);
    const struct announcement *found = history_at(&history, timeline, time).announcement;
    return found ? found->item : 0;
}

static uint64_t naive_item_at(const struct timeline *timeline, uint64_t address, uint64_t time)
{
    const struct announcement *before = NULL, *after = NULL;
    vec_each (one, &timeline->all) {
        if (address < one->start || address >= one->start + one->size)
            continue;
        if (one->time <= time && (!before || one->time >= before->time))
            before = one;
        if (one->time > time && (!after || one->time <= after->time))
            after = one;
    }
    return before ? before->item : after ? after->item : 0;
}

TEST(timeline_agrees_with_a_naive_model)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    struct history histories[64] = {0};
    uint64_t seed = 7;
    for (uint64_t item = 1; item <= 1500; item++) {
        uint64_t largest = UINT64_C(1) << next_random(&seed, 21);
        struct announcement added = {.source = &source, .item = item};
        added.start = next_random(&seed, 1 << 22);
        added.size = (uint32_t)(1 + next_random(&seed, largest));
        added.time = next_random(&seed, 200);
        timeline_add(&timeline, added);

        size_t watched = next_random(&seed, ARRAY_LENGTH(histories));
        uint64_t address = watched * 65521, time = next_random(&seed, 200);
        history_update(&histories[watched], &timeline, address);
        const struct announcement *found =
            history_at(&histories[watched], &timeline, time).announcement;
        assert_int_equal(found ? found->item : 0, naive_item_at(&timeline, address, time));
        for (uint64_t edge = added.start + added.size - 1; edge <= added.start + added.size; edge++)
            assert_int_equal(item_at(&timeline, edge, time), naive_item_at(&timeline, edge, time));
    }
    for (size_t i = 0; i < ARRAY_LENGTH(histories); i++)
        history_deinit(&histories[i]);
}

TEST(a_dump_overrides_its_map_only_as_far_as_it_goes)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    add(&timeline, 11, 15, true);
    add(&timeline, 12, 25, true);
    add(&timeline, 13, 35, true);
    add(&timeline, 1, 10, false);
    add(&timeline, 2, 20, false); // and here the writer was killed
    assert_int_equal(item_at(&timeline, 0x1000, 17), 1);
    assert_int_equal(item_at(&timeline, 0x1000, 27), 2);
    assert_int_equal(item_at(&timeline, 0x1000, 37), 13);
}

TEST(a_fork_passes_on_only_what_came_before_it)
{
    CLEANUP(timeline_deinit) struct timeline parent = {0};
    CLEANUP(timeline_deinit) struct timeline child = {.parent = &parent, .fork_time = 20};
    struct timeline grandchild = {.parent = &child, .fork_time = 35};
    add(&parent, 2, 30, false);
    assert_int_equal(item_at(&child, 0x1000, 50), 0);
    add(&parent, 1, 10, false);
    add(&child, 3, 40, false);
    assert_int_equal(item_at(&child, 0x1000, 35), 1);
    assert_int_equal(item_at(&child, 0x1000, 50), 3);
    assert_int_equal(item_at(&parent, 0x1000, 50), 2);
    assert_int_equal(item_at(&grandchild, 0x1000, 50), 1);
}

TEST(moved_code_is_at_one_place_at_a_time)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    add(&timeline, 1, 10, false);
    assert_true(timeline_move(&timeline, 0x1000, 0x2000, 20));
    assert_false(timeline_move(&timeline, 0x1000, 0x3000, 30));
    assert_int_equal(item_at(&timeline, 0x1008, 19), 1);
    assert_int_equal(item_at(&timeline, 0x2008, 19), 0);
    assert_int_equal(item_at(&timeline, 0x1008, 20), 0);
    assert_int_equal(item_at(&timeline, 0x2008, 20), 1);
}

TEST(mappings_agree_with_a_page_table)
{
    CLEANUP(mappings_deinit) struct mappings mappings = {0};
    uint64_t offsets[100] = {0}, seed = 3;
    for (int step = 0; step < 2000; step++) {
        uint64_t start = next_random(&seed, 80), size = 1 + next_random(&seed, 20);
        uint64_t offset = 1 + next_random(&seed, 100);
        mappings_add(&mappings, (struct mapping){start, start + size, offset, (void *)&source});
        for (uint64_t page = 0; page < ARRAY_LENGTH(offsets); page++) {
            offsets[page] = page - start < size ? offset + page - start : offsets[page];
            const struct mapping *found = mappings_find(&mappings, page);
            assert_int_equal(found ? found->file_offset + page - found->start : 0, offsets[page]);
        }
    }
}
