#include "jitcode/jit_source.h"
#include "process/mappings.h"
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
    struct announcement found = timeline_at(timeline, address, time);
    return found.source ? found.item : 0;
}

// The three rules of timeline.h, by looking at everything.
struct model {
    VEC(struct announcement) all;
    const struct model *parent;
    uint64_t fork_time;
};

static const struct announcement *naive_code_at(const struct model *model, uint64_t address,
                                                uint64_t time, bool may_be_late)
{
    const struct announcement *before = NULL, *after = NULL;
    vec_each (one, &model->all) {
        if (address < one->start || address >= one->start + one->size)
            continue;
        if (one->time <= time && (!before || one->time >= before->time))
            before = one;
        if (one->time > time && (!after || one->time <= after->time))
            after = one;
    }
    if (!before && model->parent)
        before = naive_code_at(model->parent, address, model->fork_time, false);
    if (before && before->source)
        return before;
    return may_be_late && after && after->source && !after->is_moved ? after : NULL;
}

static void assert_agrees(struct announcement found, const struct model *model, uint64_t address,
                          uint64_t time)
{
    const struct announcement *expected = naive_code_at(model, address, time, true);
    assert_int_equal(found.source ? found.item : 0, expected ? expected->item : 0);
    assert_int_equal(found.source ? found.start : 0, expected ? expected->start : 0);
}

enum { SPACE = 1 << 22, LATEST = 200 };

// Announces, retires or moves something, in both.
static void take_random_step(struct timeline *timeline, struct model *model, uint64_t *seed)
{
    struct announcement added = {.source = &source, .item = 1 + next_random(seed, 1 << 30) * 8};
    added.start = next_random(seed, SPACE);
    added.size = (uint32_t)(1 + next_random(seed, UINT64_C(1) << next_random(seed, 19)));
    bool has_same_time = model->all.count && next_random(seed, 2);
    added.time = has_same_time ? vec_last(&model->all)->time : next_random(seed, LATEST);
    uint64_t choice = model->all.count ? next_random(seed, 5) : 4;
    if (choice > 1) {
        timeline_add(timeline, added);
        vec_push(&model->all, added);
        return;
    }
    uint64_t from = model->all.items[next_random(seed, model->all.count)].start;
    const struct announcement *there = naive_code_at(model, from, added.time, true);
    bool is_there = there && there->start == from;
    if (choice)
        assert_int_equal(timeline_move(timeline, from, added.start, added.time), is_there);
    else
        timeline_retire(timeline, from, added.time);
    if (!there || !is_there)
        return;
    added.size = there->size;
    added.item = there->item;
    added.is_moved = true;
    vec_push(&model->all, (struct announcement){from, added.time, .size = added.size});
    if (choice)
        vec_push(&model->all, added);
}

TEST(timeline_agrees_with_a_naive_model)
{
    for (uint64_t round = 1; round <= 8; round++) {
        struct timeline timelines[2] = {{.parent = NULL}, {.parent = timelines, .fork_time = 90}};
        struct model models[2] = {{.parent = NULL}, {.parent = models, .fork_time = 90}};
        struct history histories[64] = {0};
        for (uint64_t step = 0, seed = round; step < 1000; step++) {
            size_t actor = next_random(&seed, 2);
            take_random_step(&timelines[actor], &models[actor], &seed);
            size_t watched = next_random(&seed, ARRAY_LENGTH(histories)), side = watched % 2;
            uint64_t address = watched * 65521, time = next_random(&seed, LATEST);
            history_update(&histories[watched], &timelines[side], address);
            assert_agrees(history_at(&histories[watched], &timelines[side], time).code,
                          &models[side], address, time);
            const struct announcement *last = vec_last(&models[actor].all);
            for (uint64_t end = last->start + last->size, edge = end - 1; edge <= end; edge++)
                assert_agrees(timeline_at(&timelines[side], edge, time), &models[side], edge, time);
        }
        for (size_t i = 0; i < ARRAY_LENGTH(histories); i++)
            history_deinit(&histories[i]);
        for (size_t i = 0; i < 2; i++) {
            timeline_deinit(&timelines[i]);
            vec_deinit(&models[i].all);
        }
    }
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
        mappings_add(&mappings,
                     (struct mapping){start, start + size, offset, (void *)&source, false});
        for (uint64_t page = 0; page < ARRAY_LENGTH(offsets); page++) {
            offsets[page] = page - start < size ? offset + page - start : offsets[page];
            const struct mapping *found = mappings_find(&mappings, page);
            assert_int_equal(found ? found->file_offset + page - found->start : 0, offsets[page]);
        }
    }
}

static bool is_in_lower_half(const void *context, uint64_t address)
{
    return !context || address < SPACE / 2;
}

TEST(forgetting_changes_no_later_answer)
{
    struct timeline timeline = {0};
    struct model model = {0};
    uint64_t seed = 11;
    for (int step = 0; step < 3000; step++)
        take_random_step(&timeline, &model, &seed);
    size_t count = timeline.all.count;
    timeline_forget(&timeline, LATEST - 20, is_in_lower_half, NULL);
    assert_true(timeline.all.count < count / 3);
    for (int probe = 0; probe < 3000; probe++) {
        const struct announcement *near = &model.all.items[next_random(&seed, model.all.count)];
        uint64_t address = near->start + (probe % 2 ? near->size : 0) - (uint64_t)probe / 2 % 2;
        uint64_t time = LATEST - next_random(&seed, 20);
        assert_agrees(timeline_at(&timeline, address, time), &model, address, time);
    }
    timeline_forget(&timeline, LATEST, is_in_lower_half, &timeline);
    assert_true(timeline.all.count > 0);
    vec_each (range, &timeline.all)
        assert_true(range->start < SPACE / 2);
    timeline_deinit(&timeline);
    vec_deinit(&model.all);
}
