// libjitscope's deoptimisations, pauses and remarks.
#include "base/clock.h"
#include "library_fixture.h"

#include <errno.h>

TEST(events_are_debug_records_that_belong_to_no_function)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    uint64_t start = clock_now();
    struct jitscope_deoptimization left = {sizeof left, ADDRESS + 3, "overflow", "a.x", 7, 0};
    struct jitscope_pause pause = {sizeof pause, "full", start, 0};
    assert_int_equal(jitscope_deoptimized(fixture.profiler, &left), 0);
    assert_int_equal(jitscope_paused(fixture.profiler, &pause), 0);
    assert_string_equal(read_dump(&fixture, NULL), "22");
    vec_each (record, &fixture.records)
        assert_int_equal(record->debug_info.address | record->debug_info.entry_count, 0);
    const struct jitdump_event *first = &fixture.records.items[0].debug_info.message;
    const struct jitdump_event *second = &fixture.records.items[1].debug_info.message;
    assert_int_equal(first->address, ADDRESS + 3);
    assert_span_equal(first->text, "overflow");
    assert_span_equal(first->file, "a.x");
    assert_int_equal(first->line, 7);
    assert_span_equal(second->text, "full");
    assert_int_equal(second->time, start);
    assert_in_range(second->duration, first->time - start, clock_now() - start);
}

TEST(an_event_that_makes_no_sense_is_refused)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    uint64_t wall_time = clock_read(CLOCK_REALTIME);
    const struct jitscope_pause pauses[] = {
        {sizeof *pauses, NULL, 1, 2},
        {sizeof *pauses, "backwards", 2, 1},
        {sizeof *pauses, "another clock", wall_time, wall_time}};
    for (size_t i = 0; i < ARRAY_LENGTH(pauses); i++)
        assert_int_equal(jitscope_paused(fixture.profiler, &pauses[i]), -EINVAL);
    struct jitscope_deoptimization left = {sizeof left, ADDRESS, .line = 7};
    assert_int_equal(jitscope_deoptimized(fixture.profiler, &left), -EINVAL);
    assert_int_equal(jitscope_deoptimized(fixture.profiler, NULL), -EINVAL);
    assert_int_equal(jitscope_deoptimized(NULL, NULL), 0);
    assert_string_equal(read_dump(&fixture, NULL), "");
}

TEST(a_bad_remark_costs_only_the_remarks_and_an_older_caller_has_none)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    struct jitscope_function function = named("f");
    function.remarks = &(struct jitscope_remark){1, (uint32_t)function.code_size, "too long"};
    function.remark_count = 1;
    assert_int_equal(jitscope_announce(fixture.profiler, &function, NULL), JITSCOPE_BAD_DEBUG_INFO);
    function.struct_size = offsetof(struct jitscope_function, remarks);
    assert_int_equal(jitscope_announce(fixture.profiler, &function, NULL), 0);
    assert_string_equal(read_dump(&fixture, NULL), "00");
}
