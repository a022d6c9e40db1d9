#include "base/io.h"
#include "jitcode/jitdump_source.h"
#include "jitcode/perf_map_source.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

struct follower {
    struct jit_poll poll;
    struct timeline timeline;
    struct profile profile;
    struct jit_source *source;
    int fd;
};

static struct timeline *timeline_of(struct jit_poll *poll, uint32_t pid, uint64_t time)
{
    (void)pid, (void)time;
    return &CONTAINER_OF(poll, struct follower, poll)->timeline;
}

static void follower_init(struct follower *follower, bool is_map)
{
    *follower = (struct follower){.poll = {.earliest_time = 1, .timeline_of = timeline_of}};
    follower->fd = memfd_create("source", 0);
    follower->source = is_map ? perf_map_source_create(dup(follower->fd), "map", NULL, 0)
                              : jitdump_source_create(dup(follower->fd), span_of("dump"));
    profile_init(&follower->profile);
}

static void follower_deinit(struct follower *follower)
{
    jit_source_release(follower->source);
    timeline_deinit(&follower->timeline);
    profile_deinit(&follower->profile);
    close(follower->fd);
}

static void write_and_poll(struct follower *follower, struct span bytes, bool is_last)
{
    assert_true(io_write_all(follower->fd, bytes));
    follower->poll.writer_is_gone = is_last;
    follower->source->kind->poll(follower->source, &follower->poll);
}

static void assert_names(struct follower *follower, const char *expected)
{
    AUTO_BUFFER names = {0};
    struct profile *profile = &follower->profile;
    for (size_t i = 0; i < follower->timeline.all.count; i++) {
        struct announcement announcement = timeline_get(&follower->timeline, i);
        struct jit_function *function = jit_source_function(&announcement, profile);
        string_id name = function ? profile->codes.items[function->code].symbol : 0;
        buffer_format(&names, "%s;", profile_text(profile, name).data);
    }
    assert_string_equal(buffer_text(&names), expected);
}

static void build_damaged_dump(struct buffer *dump)
{
    dump_header(dump, 1, 0);
    dump_load(dump, 5, 0x1000, "first", BYTES(0xc3));
    dump_record(dump, 9, 5, span_of("from a later revision"));
    dump_record(dump, 3, 5, span_of(""));
    append(dump, span_of("damage that is longer than a header"));
    dump_load(dump, 6, 0x2000, "second", BYTES(0xc3));
}

TEST(a_dump_reads_the_same_in_pieces_of_any_size)
{
    AUTO_BUFFER dump = {0};
    build_damaged_dump(&dump);
    for (size_t piece = 1; piece <= dump.count; piece++) {
        CLEANUP(follower_deinit) struct follower follower;
        follower_init(&follower, false);
        for (size_t offset = 0; offset < dump.count; offset += piece)
            write_and_poll(&follower,
                           (struct span){dump.items + offset, MIN(piece, dump.count - offset)},
                           false);
        assert_names(&follower, "first;second;");
        assert_int_equal(follower.source->skipped_count, 1);
    }
}

TEST(a_torn_dump_keeps_its_whole_records)
{
    AUTO_BUFFER dump = {0};
    dump_header(&dump, 1, 0);
    dump_load(&dump, 5, 0x1000, "whole", BYTES(0xc3));
    dump_load(&dump, 6, 0x2000, "torn", BYTES(0x90, 0xc3));
    dump.count--;
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    write_and_poll(&follower, buffer_span(&dump), false);
    assert_false(follower.source->ends_torn);
    write_and_poll(&follower, span_of(""), true);
    assert_true(follower.source->ends_torn);
    assert_names(&follower, "whole;");
}

TEST(a_dump_can_be_filled_in_after_it_is_extended)
{
    AUTO_BUFFER dump = {0};
    dump_header(&dump, 1, 0);
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    assert_int_equal(ftruncate(follower.fd, 3 << 20), 0);
    write_and_poll(&follower, span_of(""), false);
    write_and_poll(&follower, buffer_span(&dump), false);
    AUTO_FREE char *large = memory_zeroed(1, 1500000);
    dump.count = 0;
    dump_load(&dump, 5, 0x1000, "large", (struct span){large, 1500000});
    write_and_poll(&follower, buffer_span(&dump), false);
    assert_names(&follower, "large;");
    write_and_poll(&follower, span_of(""), true);
    assert_false(follower.source->skipped_count || follower.source->ends_torn);
}

TEST(a_dump_on_another_clock_is_timed_by_its_arrival)
{
    AUTO_BUFFER dump = {0};
    dump_header(&dump, 1, 0);
    dump_load(&dump, UINT64_C(1700000000000000000), 0x1000, "wall clock", BYTES(0xc3));
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    write_and_poll(&follower, buffer_span(&dump), false);
    assert_int_equal(follower.source->mistimed_count, 1);
    assert_true(timeline_get(&follower.timeline, 0).time <= follower.source->file.checked_at);
}

TEST(a_map_line_counts_once_it_is_whole)
{
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, true);
    write_and_poll(&follower, span_of("10 8 one\n\nnonsense\n20 8 t"), false);
    assert_names(&follower, "one;");
    write_and_poll(&follower, span_of("wo\r\n30 8 last"), false);
    assert_names(&follower, "one;two;");
    write_and_poll(&follower, span_of(""), true);
    assert_names(&follower, "one;two;last;");
    assert_true(follower.source->ends_torn);
    assert_int_equal(follower.source->skipped_count, 1);
    assert_int_equal(follower.source->first_skipped_offset, 10);
}

TEST(a_rewritten_map_does_not_rename_what_it_held)
{
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, true);
    write_and_poll(&follower, span_of("10 8 old\n"), false);
    assert_names(&follower, "old;");
    lseek(follower.fd, 0, SEEK_SET);
    write_and_poll(&follower, span_of("10 8 newer\n"), false);
    assert_names(&follower, "old;newer;");
}

TEST(an_overlong_map_line_is_skipped_whole)
{
    AUTO_BUFFER map = {0};
    buffer_format(&map, "10 8 before\n20 8 %5000000s\n30 8 after\n", "40 8 inside");
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, true);
    write_and_poll(&follower, buffer_span(&map), false);
    assert_names(&follower, "before;after;");
    assert_int_equal(follower.source->skipped_count, 1);
}

TEST(a_map_reads_the_same_however_it_is_spelled)
{
    static const char *const spellings[] = {
        "a0 8 one\nb0 1f two words\n",
        "a0 8 one\r\nb0 1f two words\r\n",
        "a0 8 one\rb0 1f two words\r",
        "\357\273\277a0 8 one\nb0 1f two words\n",
        "a0\t8\tone\nb0 \t 1f\ttwo words \n",
        "0XA0 0x8 one\n00B0 1F two words\n",
        "\n\na0 8 one\n \r\n\nb0 1f two words\n\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
        CLEANUP(follower_deinit) struct follower follower;
        follower_init(&follower, true);
        for (const char *byte = spellings[i]; *byte; byte++)
            write_and_poll(&follower, (struct span){byte, 1}, !byte[1]);
        assert_names(&follower, "one;two words;");
        assert_int_equal(timeline_at(&follower.timeline, 0xce, 0).start, 0xb0);
        assert_null(timeline_at(&follower.timeline, 0xcf, 0).source);
        assert_false(follower.source->skipped_count || follower.source->ends_torn);
    }
}

static void reverse(char *bytes, size_t size)
{
    for (size_t i = 0; i < size / 2; i++) {
        char low = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = low;
    }
}

TEST(a_dump_in_the_other_byte_order_is_read)
{
    AUTO_BUFFER dump = {0};
    dump_header(&dump, 1, 0);
    dump_load(&dump, 5, 0x1000, "swapped", BYTES(0x90, 0xc3));
    static const uint8_t widths[] = {4, 4, 4, 4, 4, 4, 8, 8, 4, 4, 8, 4, 4, 8, 8, 8, 8};
    for (size_t i = 0, offset = 0; i < ARRAY_LENGTH(widths); offset += widths[i++])
        reverse(dump.items + offset, widths[i]);
    CLEANUP(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    write_and_poll(&follower, buffer_span(&dump), true);
    assert_names(&follower, "swapped;");
    assert_int_equal(timeline_at(&follower.timeline, 0x1001, 5).size, 2);
}

TEST(damage_to_one_record_costs_no_other)
{
    AUTO_BUFFER dump = {0};
    dump_header(&dump, 1, 0);
    dump_load(&dump, 5, 0x1000, "before", BYTES(0xc3));
    size_t start = dump.count;
    dump_load(&dump, 6, 0x2000, "victim", BYTES(0x90, 0xc3));
    size_t end = dump.count;
    dump_load(&dump, 7, 0x3000, "after", BYTES(0xc3));
    dump_load(&dump, 8, 0x4000, "last", BYTES(0xc3));
    for (size_t bit = 8 * start; bit < 8 * end; bit++) {
        uint8_t *byte = (uint8_t *)dump.items + bit / 8;
        *byte ^= (uint8_t)(1 << bit % 8);
        CLEANUP(follower_deinit) struct follower follower;
        follower_init(&follower, false);
        write_and_poll(&follower, buffer_span(&dump), true);
        size_t kept = 0;
        for (size_t i = 0; i < follower.timeline.all.count; i++) {
            struct announcement each = timeline_get(&follower.timeline, i);
            kept += each.size == 1 && each.start != 0x2000;
        }
        if (kept != 3)
            fail_msg("%zu of 3 are left with byte %zu of the record changed", kept,
                     bit / 8 - start);
        *byte ^= (uint8_t)(1 << bit % 8);
    }
}
