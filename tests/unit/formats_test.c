#include "formats/jitdump.h"
#include "formats/perf_map.h"
#include "formats/perf_record.h"
#include "formats/proc_maps.h"
#include "unit.h"

#include <linux/perf_event.h>

TEST(perf_map_lines_read_the_same_however_they_are_typed)
{
    static const char *const lines[] = {
        "7fab10 2c get size",   "0x7fab10 0x2c get size", "7FAB10 0X2C get size",
        "7fab10\t2c\tget size", "7fab10 2c get size\r",   "\xef\xbb\xbf 7fab10  2c  get size ",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        struct perf_map_entry entry;
        assert_int_equal(perf_map_parse_line(span_of(lines[i]), &entry), PERF_MAP_ENTRY);
        assert_int_equal(entry.start, 0x7fab10);
        assert_int_equal(entry.size, 0x2c);
        assert_span_equal(entry.name, "get size");
    }
}

TEST(perf_map_rejects_what_is_not_a_range)
{
    static const char *const lines[] = {
        "no address", "10 20", "10 2g name", "10000000000000000 1 name", "ffffffffffffffff 2 name",
    };
    struct perf_map_entry entry;
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++)
        assert_int_equal(perf_map_parse_line(span_of(lines[i]), &entry), PERF_MAP_MALFORMED);
    assert_int_equal(perf_map_parse_line(span_of(" \r"), &entry), PERF_MAP_BLANK);
}

TEST(jitdump_header_flags_count_only_when_they_are_not_junk)
{
    for (uint64_t flags = 0; flags < 4; flags++) {
        AUTO_BUFFER dump = {0};
        dump_header(&dump, 42, flags);
        struct jitdump_header header;
        assert_int_equal(jitdump_parse_header(buffer_span(&dump), &header), JITDUMP_OK);
        assert_int_equal(header.pid, 42);
        assert_int_equal(header.times_are_cycles, flags == 1);
        assert_int_equal(header.has_odd_flags, flags > 1);
        assert_false(header.has_odd_version);
        dump.items[4] = 3;
        assert_int_equal(jitdump_parse_header(buffer_span(&dump), &header), JITDUMP_OK);
        assert_true(header.has_odd_version);
    }
}

TEST(jitdump_record_is_incomplete_until_its_last_byte)
{
    AUTO_BUFFER dump = {0};
    dump_load(&dump, 5, 0x1000, "f", BYTES(0x90, 0xc3));
    struct jitdump_header header = {0};
    struct jitdump_record record;
    for (size_t size = 0; size < dump.count; size++)
        assert_int_equal(jitdump_parse_record(&header, (struct span){dump.items, size}, &record),
                         JITDUMP_INCOMPLETE);
    assert_int_equal(jitdump_parse_record(&header, buffer_span(&dump), &record), JITDUMP_OK);
    assert_int_equal(record.load.address, 0x1000);
    assert_span_equal(record.load.code, "\x90\xc3");
    dump.items[6] = 1; // a size that its contents cannot explain
    assert_int_equal(jitdump_parse_record(&header, buffer_span(&dump), &record), JITDUMP_MALFORMED);
}

TEST(jitdump_reads_the_other_byte_order)
{
    AUTO_BUFFER dump = {0};
    buffer_u32(&dump, __builtin_bswap32(JITDUMP_MOVE));
    buffer_u32(&dump, __builtin_bswap32(64));
    const uint64_t fields[] = {9, 0, 0x2000, 0x1000, 0x2000, 16, 1};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        append(&dump, WORDS(__builtin_bswap64(fields[i])));
    struct jitdump_record record;
    assert_int_equal(jitdump_parse_record(&(struct jitdump_header){.swapped = true},
                                          buffer_span(&dump), &record),
                     JITDUMP_OK);
    assert_true(record.time == 9 && record.move.from == 0x1000 && record.move.to == 0x2000);
}

TEST(perf_sample_parses_the_same_without_its_unused_stack)
{
    struct perf_layout layout = {
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
            PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        1 << 7 | 1 << 8, // sp and ip
        .walked_id_count = 0,
    };
    AUTO_BUFFER record = {0};
    append(&record, WORDS(PERF_RECORD_SAMPLE, 0x400, UINT64_C(8) << 32 | 7, 99));
    append(&record, WORDS(2, (uint64_t)PERF_CONTEXT_KERNEL, 0xffff0));
    append(&record, WORDS(PERF_SAMPLE_REGS_ABI_64, 0x7000, 0x400));
    append(&record, WORDS(24, 0x11, 0, 0, 8));
    struct span slack = perf_record_slack(&layout, buffer_span(&record));
    assert_int_equal(slack.size, 16);
    memmove(record.items + (slack.data - record.items), slack.data + 16, 8);
    record.count -= 16;

    struct event event;
    assert_true(perf_record_parse_compacted(&layout, buffer_span(&record), 16, &event));
    assert_true(event.pid == 7 && event.tid == 8 && event.time == 99);
    assert_int_equal(event.sample.registers.values[REGISTER_SP], 0x7000);
    assert_true(span_same(event.sample.kernel_chain, WORDS(0xffff0)));
    assert_true(span_same(event.sample.stack, WORDS(0x11)));
    assert_int_equal(event.sample.stack_limit, 24);
    for (size_t size = 0; size < record.count; size++)
        assert_false(
            perf_record_parse_compacted(&layout, (struct span){record.items, size}, 16, &event));
}

TEST(proc_maps_keeps_spaces_in_paths)
{
    struct event_mapping mapping;
    assert_true(proc_maps_parse_executable(
        span_of("1000-3000 r-xp 00002000 fe:01 77     /a b/c (deleted)"), &mapping));
    assert_true(mapping.size == 0x2000 && mapping.file_offset == 0x2000 && mapping.inode == 77);
    assert_span_equal(mapping.path, "/a b/c (deleted)");
    assert_false(proc_maps_parse_executable(span_of("1000-3000 rw-p 0 00:00 0"), &mapping));
}
