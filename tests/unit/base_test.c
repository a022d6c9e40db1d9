#include "base/alignment.h"
#include "base/cursor.h"
#include "base/interner.h"
#include "base/path.h"
#include "base/sort.h"
#include "base/text.h"
#include "unit.h"

TEST(cursor_stays_failed_where_it_first_overran)
{
    struct span bytes = BYTES(1, 2, 3, 4, 5);
    struct cursor cursor = cursor_over(bytes);
    assert_int_equal(cursor_u32(&cursor), 0x04030201);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor.offset, 4);

    cursor = cursor_over(bytes);
    assert_int_equal(cursor_array(&cursor, UINT64_C(1) << 61, 8).size, 0);
    assert_true(cursor.failed);
    cursor = cursor_over(bytes);
    cursor_string(&cursor);
    assert_true(cursor.failed);
}

TEST(leb128_round_trips)
{
    static const int64_t values[] = {0, 1, -1, 63, 64, -64, -65, 624485, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        AUTO_BUFFER bytes = {0};
        buffer_sleb(&bytes, values[i]);
        buffer_uleb(&bytes, (uint64_t)values[i]);
        struct cursor cursor = cursor_over(buffer_span(&bytes));
        assert_true(cursor_sleb(&cursor) == values[i]);
        assert_true(cursor_uleb(&cursor) == (uint64_t)values[i]);
        assert_false(cursor.failed || cursor_left(&cursor));
    }
    struct span known = BYTES(0xe5, 0x8e, 0x26);
    struct cursor cursor = cursor_over(known);
    assert_int_equal(cursor_uleb(&cursor), 624485);
}

TEST(map_agrees_with_an_array)
{
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t model[500] = {0}, seed = 1;
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = next_random(&seed, ARRAY_LENGTH(model));
        model[key] = next_random(&seed, 2) ? step : 0;
        if (model[key])
            map_set(&map, key << 12, step);
        else
            map_remove(&map, key << 12);
        key = next_random(&seed, ARRAY_LENGTH(model));
        assert_int_equal(map_get(&map, key << 12), model[key]);
    }
}

TEST(interner_tells_runs_apart_by_every_byte)
{
    CLEANUP(interner_deinit) struct interner interner = {0};
    assert_int_equal(interner_add(&interner, span_of("")), 0);
    assert_int_equal(interner_add(&interner, BYTES('a')), 1);
    assert_int_equal(interner_add(&interner, BYTES('a', 0)), 2);
    assert_int_equal(interner_add(&interner, span_of("a")), 1);
    assert_int_equal(interner_get(&interner, 2).size, 2);
}

TEST(printable_text_cannot_act_on_a_terminal)
{
    AUTO_BUFFER text = {0};
    text_append_printable(&text, span_of("é\033[2J\xc2\x9b\xff\xed\xa0\x80\xe2\x80\xae."));
    assert_string_equal(buffer_text(&text), "é\\x1b[2J\\x9b\ufffd\ufffd\ufffd\ufffd\\u202e.");
}

TEST(shell_words_are_quoted_only_when_need_be)
{
    AUTO_BUFFER text = {0};
    text_append_shell_word(&text, span_of("out/a-1.data"));
    text_append_shell_word(&text, span_of(" it's $x"));
    assert_string_equal(buffer_text(&text), "out/a-1.data' it'\\''s $x'");
}

TEST(percentages_never_round_to_all_or_nothing)
{
    assert_string_equal(text_percent(99999, 100000).text, "99.9%");
    assert_string_equal(text_percent(1, 100000).text, "<0.1%");
    assert_string_equal(text_percent(0, 0).text, "0.0%");
    assert_string_equal(text_count(1234567).text, "1,234,567");
}

TEST(sorting_by_a_field_orders_tables_of_any_size)
{
    struct item {
        uint32_t number;
        uint64_t key;
    };
    uint64_t seed = 1;
    for (uint32_t count = 0; count < 20000; count = 3 * count + 1) {
        VEC(struct item) items = {0};
        VEC(uint64_t) keys = {0};
        for (uint32_t i = 0; i < count; i++) {
            vec_push(&keys, next_random(&seed, 8) << 61 | next_random(&seed, 5000));
            vec_push(&items, (struct item){i, keys.items[i]});
        }
        vec_sort_by(&items, key);
        vec_each (item, &items) {
            assert_true(item == items.items || item[-1].key <= item->key);
            assert_int_equal(item->key, keys.items[item->number]);
            keys.items[item->number] = UINT64_MAX; // so that none may come twice
        }
        vec_deinit(&items);
        vec_deinit(&keys);
    }
}

TEST(paths_lose_their_inner_dots)
{
    static const char *const cases[][2] = {
        {"/a/b/../c/./d.h", "/a/c/d.h"}, {"./string/../include/x.h", "./include/x.h"},
        {"a/../../b", "../b"},           {"/a//b.c", "/a/b.c"},
        {"../../x", "../../x"},          {"", ""},
    };
    AUTO_BUFFER plain = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        path_remove_dots(span_of(cases[i][0]), &plain);
        assert_span_equal(buffer_span(&plain), cases[i][1]);
    }
}

static size_t longest_shared(const number_list *a, const number_list *b)
{
    AUTO_FREE size_t *row = memory_zeroed(b->count + 1, sizeof *row);
    vec_each (item, a) {
        for (size_t j = 1, diagonal = 0; j <= b->count; j++) {
            size_t above = row[j];
            row[j] = *item == b->items[j - 1] ? diagonal + 1 : MAX(above, row[j - 1]);
            diagonal = above;
        }
    }
    return row[b->count];
}

TEST(an_alignment_is_a_longest_shared_subsequence)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        number_list lists[2] = {0}, matches = {0};
        uint64_t kinds = 1 + next_random(&seed, 40);
        for (int side = 0; side < 2; side++) {
            for (uint64_t left = next_random(&seed, 200); left; left--)
                vec_push(&lists[side], (uint32_t)next_random(&seed, kinds));
        }
        assert_true(alignment_find(&lists[0], &lists[1], &matches));
        size_t count = 0;
        for (uint32_t i = 0, next = 0; i < matches.count; i++) {
            if (matches.items[i] == UNMATCHED)
                continue;
            assert_in_range(matches.items[i], next, lists[1].count - 1);
            assert_int_equal(lists[0].items[i], lists[1].items[matches.items[i]]);
            next = matches.items[i] + 1;
            count++;
        }
        assert_int_equal(count, longest_shared(&lists[0], &lists[1]));
        vec_deinit(&lists[0]);
        vec_deinit(&lists[1]);
        vec_deinit(&matches);
    }
}
