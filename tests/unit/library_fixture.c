#include "library_fixture.h"

#include "base/cursor.h"
#include "base/io.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int open_in(const struct fixture *fixture, uint32_t outputs, struct jitscope **profiler)
{
    struct jitscope_options options = {sizeof options, outputs, 0, fixture->directory};
    return jitscope_open(&options, profiler);
}

void fixture_init(struct fixture *fixture, uint32_t outputs)
{
    *fixture = (struct fixture){.directory = "/tmp/jitscope-unit-XXXXXX"};
    snprintf(fixture->map_path, sizeof fixture->map_path, "/tmp/perf-%d.map", getpid());
    unlink(fixture->map_path);
    assert_non_null(mkdtemp(fixture->directory));
    assert_int_equal(open_in(fixture, outputs, &fixture->profiler), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void fixture_deinit(struct fixture *fixture)
{
    jitscope_close(fixture->profiler);
    nftw(fixture->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    unlink(fixture->map_path);
    buffer_deinit(&fixture->bytes);
    vec_deinit(&fixture->records);
}

const char *read_dump(struct fixture *fixture, const char *path)
{
    static char types[16];
    memset(types, 0, sizeof types);
    assert_true(io_read_file(path ? path : jitscope_dump_path(fixture->profiler), &fixture->bytes));
    struct cursor cursor = cursor_over(buffer_span(&fixture->bytes));
    assert_int_equal(
        jitdump_parse_header(cursor_bytes(&cursor, JITDUMP_HEADER_SIZE), &fixture->header),
        JITDUMP_OK);
    fixture->records.count = 0;
    for (struct jitdump_record record; cursor_left(&cursor); cursor_skip(&cursor, record.size)) {
        struct span rest = {cursor.data + cursor.offset, cursor_left(&cursor)};
        assert_int_equal(jitdump_parse_record(&fixture->header, rest, &record), JITDUMP_OK);
        if (fixture->records.count < sizeof types - 1)
            types[fixture->records.count] = (char)('0' + record.type);
        vec_push(&fixture->records, record);
    }
    return types;
}

const char *read_map(struct fixture *fixture)
{
    assert_true(io_read_file(fixture->map_path, &fixture->bytes));
    return buffer_text(&fixture->bytes);
}

struct jitscope_function named(const char *name)
{
    return (struct jitscope_function){sizeof(struct jitscope_function), name, code, 35,
                                      .address = ADDRESS};
}

int announce(struct jitscope *profiler, struct jitscope_function function)
{
    return jitscope_announce(profiler, &function, NULL);
}

struct jitscope_function with_everything(void)
{
    static const struct jitscope_inline inlines[] = {{"f", "a.c", 2, 0}, {"g", "f.h", 9, 1}};
    static const struct jitscope_line lines[] = {
        {0, 1, "a.c", 5, 0}, {4, 30, "g.h", 0, 2}, {9, 0, NULL, 0, 1}};
    static const struct jitscope_step steps[] = {{1, JITSCOPE_PUSH, JITSCOPE_RBX}};
    struct jitscope_function function = named("rich");
    function.tier = "T2";
    function.lines = lines, function.line_count = ARRAY_LENGTH(lines);
    function.inlines = inlines, function.inline_count = ARRAY_LENGTH(inlines);
    function.steps = steps, function.step_count = ARRAY_LENGTH(steps);
    return function;
}

void assert_child_succeeds(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}
