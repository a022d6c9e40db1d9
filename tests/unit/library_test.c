// What libjitscope writes, field by field, and how it behaves towards its caller.
#include "arch/registers.h"
#include "base/clock.h"
#include "base/io.h"
#include "formats/jitdump_lines.h"
#include "formats/jitdump_unwind.h"
#include "library_fixture.h"
#include "unwind/table.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, EACH = 500 };

#define assert_bytes_equal(actual, expected)                                                       \
    do {                                                                                           \
        assert_int_equal((actual).size, (expected).size);                                          \
        assert_memory_equal((actual).data, (expected).data, (expected).size);                      \
    } while (0)

TEST(the_library_writes_a_header_a_load_a_move_and_a_close)
{
    uint64_t before = clock_now(), id, pid = (uint64_t)getpid();
    FIXTURE(fixture, JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP);
    struct jitscope_function function = named("two\nlines");
    assert_int_equal(jitscope_announce(fixture.profiler, &function, &id), 0);
    function.address = 2 * ADDRESS;
    assert_int_equal(jitscope_move(fixture.profiler, id, ADDRESS, &function), 0);
    assert_int_equal(jitscope_move(fixture.profiler, id + 1, ADDRESS, &function), -EINVAL);
    AUTO_FREE char *path = memory_format("%s", jitscope_dump_path(fixture.profiler));
    AUTO_FREE char *name = memory_format("jit-%d.dump", getpid());
    assert_span_equal(span_base_name(span_of(path)), name);
    jitscope_close(fixture.profiler);
    fixture.profiler = NULL;

    assert_string_equal(read_dump(&fixture, path), "013");
    struct cursor file = cursor_over(buffer_span(&fixture.bytes));
    assert_memory_equal(cursor_bytes(&file, 24).data,
                        ((uint32_t[]){0x4a695444, 1, 40, 62, 0, (uint32_t)pid}), 24);
    assert_in_range(cursor_u64(&file), before, clock_now());
    assert_int_equal(cursor_u64(&file), 0);
    cursor_skip(&file, 16);
    assert_memory_equal(cursor_bytes(&file, 40).data,
                        WORDS(pid << 32 | pid, ADDRESS, ADDRESS, 35, id).data, 40);
    assert_span_equal(cursor_string(&file), "two\nlines");
    assert_memory_equal(cursor_bytes(&file, 35).data, code, 35);
    cursor_skip(&file, 16);
    assert_memory_equal(cursor_bytes(&file, 48).data,
                        WORDS(pid << 32 | pid, 2 * ADDRESS, ADDRESS, 2 * ADDRESS, 35, id).data, 48);
    assert_int_equal(cursor_left(&file), 16);
    vec_each (record, &fixture.records)
        assert_in_range(record->time, before, clock_now());
    assert_string_equal(read_map(&fixture), "7000000 23 two lines\ne000000 23 two lines\n");
}

TEST(retiring_is_a_debug_record_without_entries)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    assert_int_equal(jitscope_retire(fixture.profiler, ADDRESS), 0);
    assert_string_equal(read_dump(&fixture, NULL), "2");
    const struct jitdump_debug_info *info = &fixture.records.items[0].debug_info;
    assert_int_equal(info->address, ADDRESS);
    assert_int_equal(info->entry_count, 0);
    assert_int_equal(info->message.kind, JITDUMP_BLOCK_RETIRED);
    assert_int_equal(info->message.pid, getpid());
}

TEST(a_recorders_dump_is_closed_when_the_recorder_lets_go)
{
    FIXTURE(fixture, JITSCOPE_RECORDER);
    const char *path = jitscope_dump_path(fixture.profiler);
    int recorder = open(path, O_RDONLY);
    assert_int_equal(jitscope_outputs(fixture.profiler), JITSCOPE_RECORDER); // not found yet
    assert_int_equal(flock(recorder, LOCK_SH), 0);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(jitscope_outputs(fixture.profiler), JITSCOPE_RECORDER);
    assert_int_equal(announce(fixture.profiler, named("wanted")), 0);
    close(recorder);
    assert_int_equal(jitscope_outputs(fixture.profiler), 0);
    assert_int_equal(announce(fixture.profiler, named("unwanted")), -EPIPE);
}

TEST(inlined_calls_follow_the_entries_that_perf_reads)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    assert_int_equal(announce(fixture.profiler, with_everything()), 0);
    assert_string_equal(read_dump(&fixture, NULL), "240");
    const struct jitdump_debug_info *info = &fixture.records.items[0].debug_info;
    assert_int_equal(info->address, ADDRESS);
    assert_int_equal(info->entry_count, 4);

    AUTO_BUFFER expected = {0};
    const uint64_t entries[][2] = {{0, 1 | UINT64_C(5) << 32}, {4, 30}, {9, 30}, {35, 30}};
    for (size_t i = 0; i < ARRAY_LENGTH(entries); i++) {
        append(&expected, WORDS(ADDRESS + entries[i][0], entries[i][1]));
        buffer_string(&expected, i ? "g.h" : "a.c");
    }
    append(&expected, span_of("jitscope"));
    append(&expected, BYTES(1, 2, 0, 0, 0, 'T', '2'));
    append(&expected, BYTES(2, 21, 0, 0, 0, 2, 0, 2, 'f', 0, 'a', '.', 'c', 0, 1, 9, 'g', 0, 'f',
                            '.', 'h', 0, 0, 4, 3, 0));
    assert_bytes_equal(info->entries, buffer_span(&expected));

    CLEANUP(line_table_deinit) struct line_table table = {0};
    struct jitdump_load *load = &fixture.records.items[2].load;
    assert_false(
        jitdump_lines_read(&fixture.header, info, load, &(struct shift_counts){9, 0}, &table)
            .has_bad_extension);
    assert_span_equal(table.tier, "T2");
    assert_span_equal(table.calls.items[table.lines.items[1].call - 1].name, "g");
    assert_int_equal(source_line_number(&table.lines.items[2]), 0);

    // Cut anywhere, the extension gives no call that is not there.
    for (struct jitdump_debug_info cut = *info; cut.entries.size--;) {
        jitdump_lines_read(&fixture.header, &cut, load, &(struct shift_counts){0}, &table);
        vec_each (entry, &table.lines)
            assert_int_equal(entry->call, 0);
    }
}

TEST(unwind_data_is_laid_out_as_perf_expects)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    struct jitscope_function function = with_everything();
    assert_int_equal(announce(fixture.profiler, function), 0);
    read_dump(&fixture, NULL);
    const struct jitdump_unwinding_info *info = &fixture.records.items[1].unwinding_info;
    // The section lies 40 bytes after the code's start, its FDE at 24 and its header at 52.
    assert_bytes_equal(info->data, BYTES(20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1,
                                         0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0, 20, 0, 0, 0, 28, 0, 0, 0,
                                         184, 255, 255, 255, 35, 0, 0, 0, 0, 0x41, 0x0e, 16, 0x83,
                                         2, 0, 0, 0, 0, 0, 0, 1, 0x1b, 3, 0x3b, 200, 255, 255, 255,
                                         1, 0, 0, 0, 164, 255, 255, 255, 228, 255, 255, 255));
    assert_int_equal(info->header_size, 20);
    assert_int_equal(info->mapped_size, info->data.size);
    function.code = NULL, function.address = 0;
    assert_int_equal(jitscope_room_after(fixture.profiler, &function), 5 + info->data.size);
    assert_int_equal(jitscope_room_after(NULL, &function), 0);
}

static void assert_rule(const struct unwind_table *table, uint64_t offset, unsigned base,
                        int cfa_offset, int fp_offset)
{
    const struct frame_rule *rule = unwind_table_find(table, ADDRESS + offset);
    assert_non_null(rule);
    assert_int_equal(rule->cfa_base, base);
    assert_int_equal(rule->cfa_offset, cfa_offset);
    assert_int_equal(rule->saved[SAVED_FP].offset, fp_offset);
}

static void read_rules(struct fixture *fixture, struct unwind_table *table)
{
    read_dump(fixture, NULL);
    struct eh_frame section;
    const struct jitdump_record *load = vec_last(&fixture->records);
    assert_true(
        jitdump_unwind_locate(&load[-1].unwinding_info, ADDRESS, load->load.size, &section));
    unwind_table_init(table, section, 0, UINT64_MAX);
}

TEST(steps_become_rules)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    static const char large[1000] = {1};
    const struct jitscope_step steps[] = {
        {1, JITSCOPE_PUSH, JITSCOPE_RBP},    {4, JITSCOPE_SET_FRAME, 0},
        {8, JITSCOPE_GROW_STACK, 64},        {100, JITSCOPE_REMEMBER_FRAME, 0},
        {101, JITSCOPE_RESTORE_STACK, 0},    {101, JITSCOPE_POP, JITSCOPE_RBP},
        {102, JITSCOPE_RECALL_FRAME, 0},     {900, JITSCOPE_GROW_STACK, -64},
        {901, JITSCOPE_POP, JITSCOPE_RBP},   {910, JITSCOPE_GROW_STACK, 24},
        {915, JITSCOPE_STORE_CALLER_RBP, 16}};
    struct jitscope_function function = named("framed");
    function.code = large, function.code_size = sizeof large;
    function.steps = steps, function.step_count = ARRAY_LENGTH(steps);
    assert_int_equal(announce(fixture.profiler, function), 0);
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    read_rules(&fixture, &table);
    assert_rule(&table, 0, REGISTER_SP, 8, 0);
    assert_rule(&table, 3, REGISTER_SP, 16, -16);
    assert_rule(&table, 100, REGISTER_FP, 16, -16);
    assert_rule(&table, 101, REGISTER_SP, 8, 0);
    assert_rule(&table, 900, REGISTER_FP, 16, -16);
    assert_rule(&table, 901, REGISTER_SP, 8, 0);
    assert_rule(&table, 999, REGISTER_SP, 32, -16);
    assert_null(unwind_table_find(&table, ADDRESS + 1000));
}

TEST(an_eh_frame_is_rebased_without_its_neighbours_or_its_personality)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    AUTO_BUFFER section = {0};
    append(&section, BYTES(28, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'P', 'R', 0, 1, 0x78, 16, 10, 0, 9, 9,
                           9, 9, 9, 9, 9, 9, 0x1c, 0x0c, 7, 8, 0x90, 1));
    const uint64_t far_away = UINT64_C(0x123400000000), starts[] = {20, 0, 64, (uint64_t)-20};
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        buffer_u32(&section, 23);
        buffer_u32(&section, (uint32_t)section.count);
        append(&section, WORDS(ADDRESS + starts[i] - (far_away + section.count), 20));
        append(&section, BYTES(0, 0x0e, (uint8_t)(16 + 8 * i)));
    }
    struct jitscope_function function = named("copied");
    function.eh_frame = section.items, function.eh_frame_size = section.count;
    function.eh_frame_address = far_away;
    assert_int_equal(announce(fixture.profiler, function), 0);
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    read_rules(&fixture, &table);
    assert_int_equal(fixture.records.items[0].unwinding_info.header_size, 12 + 2 * 8);
    assert_rule(&table, 19, REGISTER_SP, 24, 0);
    assert_rule(&table, 34, REGISTER_SP, 16, 0);
    assert_null(unwind_table_find(&table, ADDRESS + 35));
    assert_null(unwind_table_find(&table, ADDRESS - 1));

    function.eh_frame_address += 4096;
    assert_int_equal(announce(fixture.profiler, function), JITSCOPE_BAD_UNWIND_INFO);
    assert_string_equal(read_dump(&fixture, NULL), "400");
}

TEST(code_with_bad_lines_or_steps_is_announced_without_them)
{
    const struct jitscope_line lines[][2] = {{{4, 1, "a", 0, 0}, {3, 1, "a", 0, 0}},
                                             {{0, 1, "a", 0, 0}, {36, 1, "a", 0, 0}},
                                             {{0, 1, "a", 0, 0}, {1, 1, NULL, 0, 0}},
                                             {{0, 1, "a", 0, 0}, {1, 1, "a", 0, 3}}};
    const struct jitscope_step steps[] = {
        {1, JITSCOPE_POP, JITSCOPE_RBX}, {36, JITSCOPE_PUSH, JITSCOPE_RBX}, {1, JITSCOPE_PUSH, 7},
        {1, JITSCOPE_RECALL_FRAME, 0},   {1, JITSCOPE_RESTORE_STACK, 0},    {1, 99, 0}};
    for (size_t i = 0; i < ARRAY_LENGTH(lines) + ARRAY_LENGTH(steps); i++) {
        FIXTURE(fixture, JITSCOPE_JITDUMP);
        struct jitscope_function function = with_everything();
        function.tier = NULL;
        bool spoils_lines = i < ARRAY_LENGTH(lines);
        if (spoils_lines)
            function.lines = lines[i], function.line_count = 2;
        else
            function.steps = &steps[i - ARRAY_LENGTH(lines)];
        assert_int_equal(announce(fixture.profiler, function),
                         spoils_lines ? JITSCOPE_BAD_DEBUG_INFO : JITSCOPE_BAD_UNWIND_INFO);
        assert_string_equal(read_dump(&fixture, NULL), spoils_lines ? "40" : "20");
    }
}

TEST(structs_may_be_older_or_newer_than_the_library)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    struct {
        struct jitscope_function known;
        uint64_t added;
    } future = {with_everything(), 0};
    future.known.struct_size = offsetof(struct jitscope_function, tier);
    assert_int_equal(jitscope_announce(fixture.profiler, &future.known, NULL), 0);
    future.known.struct_size = sizeof future;
    assert_int_equal(jitscope_announce(fixture.profiler, &future.known, NULL), 0);
    future.added = 1;
    assert_int_equal(jitscope_announce(fixture.profiler, &future.known, NULL), -E2BIG);
    future.known.struct_size = 0;
    assert_int_equal(jitscope_announce(fixture.profiler, &future.known, NULL), -EINVAL);
    assert_int_equal(jitscope_announce(fixture.profiler, NULL, NULL), -EINVAL);
    assert_int_equal(announce(fixture.profiler, named(NULL)), -EINVAL);
    struct jitscope_function unmapped = named("unmapped");
    unmapped.code = NULL, unmapped.address = 8;
    assert_int_equal(announce(fixture.profiler, unmapped), -EFAULT);
    assert_string_equal(read_dump(&fixture, NULL), "0240");
}

// These are what programs that were built against release 1 pass.
TEST(the_abi_of_the_first_release_holds)
{
    assert_int_equal(offsetof(struct jitscope_options, directory), 16);
    assert_int_equal(offsetof(struct jitscope_function, tier), 40);
    assert_int_equal(offsetof(struct jitscope_function, steps), 80);
    assert_int_equal(offsetof(struct jitscope_function, eh_frame_address), 112);
    assert_int_equal(offsetof(struct jitscope_object, tier), 40);
    assert_int_equal(sizeof(struct jitscope_line), 24);
    assert_int_equal(sizeof(struct jitscope_inline), 24);
    assert_int_equal(sizeof(struct jitscope_step), 12);
    assert_int_equal(JITSCOPE_STORE_CALLER_RBP, 8);
}

static void *announce_many(void *profiler)
{
    for (int i = 0; i < EACH; i++) {
        if (announce(profiler, with_everything()))
            return profiler;
    }
    return NULL;
}

TEST(threads_and_forks_never_mix_their_records)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, announce_many, fixture.profiler), 0);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child) {
            alarm(60); // in case it inherited a held lock
            // Takes the lock, but allocates nothing: ASan's own locks may be held.
            struct jitscope_function function = named("f");
            _exit(jitscope_move(fixture.profiler, UINT64_MAX, 0, &function) != -EINVAL);
        }
        assert_child_succeeds(child);
    }
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        assert_null(failure);
    }
    read_dump(&fixture, NULL);
    assert_int_equal(fixture.records.count, 3 * THREADS * EACH);
    for (size_t i = 2; i < fixture.records.count; i += 3) {
        assert_int_equal(fixture.records.items[i].load.index, i / 3 + 1);
        assert_true(i == 2 || fixture.records.items[i].time >= fixture.records.items[i - 3].time);
    }
}

TEST(a_forked_child_gets_a_dump_of_its_own)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    struct jitscope_function function = named("inherited");
    uint64_t id;
    assert_int_equal(jitscope_announce(fixture.profiler, &function, &id), 0);
    AUTO_FREE char *link_path = memory_format("%s/child", fixture.directory);
    pid_t child = fork();
    if (!child) {
        int status = jitscope_move(fixture.profiler, id, 1, &function) ||
                     link(jitscope_dump_path(fixture.profiler), link_path);
        jitscope_close(fixture.profiler);
        _exit(status);
    }
    assert_child_succeeds(child);
    assert_string_equal(read_dump(&fixture, NULL), "0");
    assert_string_equal(read_dump(&fixture, link_path), "03");
    assert_int_equal(fixture.header.pid, child);
    assert_int_equal(fixture.records.items[0].load.pid, child);
}

TEST(two_handles_keep_each_others_output)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP);
    assert_int_equal(announce(fixture.profiler, named("first")), 0);
    struct jitscope *other;
    assert_int_equal(open_in(&fixture, JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP, &other), 0);
    assert_int_equal(announce(other, named("second")), 0);
    assert_string_equal(read_dump(&fixture, jitscope_dump_path(other)), "0");
    jitscope_close(other);
    assert_int_equal(announce(fixture.profiler, named("third")), 0);
    assert_string_equal(read_dump(&fixture, NULL), "00");
    assert_string_equal(read_map(&fixture),
                        "7000000 23 first\n7000000 23 second\n7000000 23 third\n");
}

TEST(the_map_is_never_a_link_or_a_fifo_and_starts_afresh_if_stale)
{
    FIXTURE(fixture, 0);
    assert_null(fixture.profiler);
    AUTO_FREE char *other = memory_format("%s/other", fixture.directory);
    AUTO_CLOSE int fd = open(other, O_CREAT | O_WRONLY, 0600);
    assert_true(io_write_all(fd, span_of("1 1 stale\n")));
    assert_int_equal(futimens(fd, (struct timespec[]){{1000, 0}, {1000, 0}}), 0);

    assert_int_equal(symlink(other, fixture.map_path), 0);
    assert_int_equal(open_in(&fixture, JITSCOPE_PERF_MAP, &fixture.profiler), -ELOOP);
    unlink(fixture.map_path);
    assert_int_equal(mkfifo(fixture.map_path, 0600), 0);
    assert_int_equal(open_in(&fixture, JITSCOPE_PERF_MAP, &fixture.profiler), -ENXIO);
    unlink(fixture.map_path);
    assert_int_equal(link(other, fixture.map_path), 0);
    assert_int_equal(open_in(&fixture, JITSCOPE_PERF_MAP | JITSCOPE_JITDUMP, &fixture.profiler),
                     -EPERM);
    assert_string_equal(read_map(&fixture), "1 1 stale\n");

    unlink(other);
    assert_int_equal(rmdir(fixture.directory), 0); // the failed open left no dump
    assert_int_equal(open_in(&fixture, JITSCOPE_PERF_MAP, &fixture.profiler), 0);
    assert_int_equal(announce(fixture.profiler, named("fresh")), 0);
    assert_string_equal(read_map(&fixture), "7000000 23 fresh\n");
}

TEST(a_limit_on_file_size_is_an_error_and_not_a_signal)
{
    struct rlimit original;
    getrlimit(RLIMIT_FSIZE, &original);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){JITDUMP_HEADER_SIZE + 2 * 93, original.rlim_max});
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    int statuses[3];
    for (size_t i = 0; i < ARRAY_LENGTH(statuses); i++)
        statuses[i] = announce(fixture.profiler, named("f"));
    setrlimit(RLIMIT_FSIZE, &original);
    assert_memory_equal(statuses, ((int[]){0, 0, -EFBIG}), sizeof statuses);
    assert_string_equal(read_dump(&fixture, NULL), "00");
}
