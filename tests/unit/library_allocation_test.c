// What libjitscope does when one of its allocations fails.
#include "base/io.h"
#include "library_fixture.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

// The allocation after this many fails. It stays at -1 from then on.
static int allocations_left = -1;

static bool is_failing(void)
{
    if (allocations_left < 0 || allocations_left-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type failing_##name parameters __asm__("__wrap_" #name);                                       \
    type failing_##name parameters                                                                 \
    {                                                                                              \
        return is_failing() ? failure : real_##name arguments;                                     \
    }
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, reallocarray, NULL, (void *block, size_t count, size_t size), (block, count, size))
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list list), (text, format, list))
WRAP(char *, realpath, NULL, (const char *path, char *resolved), (path, resolved))

// Makes the call with one allocation failing, and sets `*has_failed` if it came that far.
#define WITH_FAILURE(number, has_failed, call)                                                     \
    ({                                                                                             \
        allocations_left = (number);                                                               \
        __typeof__(call) result_ = (call);                                                         \
        *(has_failed) = allocations_left < 0;                                                      \
        allocations_left = -1;                                                                     \
        result_;                                                                                   \
    })

static void assert_can_be_cancelled(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    assert_int_equal(state, PTHREAD_CANCEL_ENABLE);
}

// Fails each allocation of a call in turn. `records` and `lines` are what it writes if none fails.
static void assert_fails_cleanly(int (*call)(struct jitscope *profiler), const char *records,
                                 const char *lines)
{
    int number = 0;
    for (bool has_failed = true; has_failed; number++) {
        FIXTURE(fixture, JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP);
        int status = WITH_FAILURE(number, &has_failed, call(fixture.profiler));
        assert_int_equal(status, has_failed ? -ENOMEM : 0);
        assert_can_be_cancelled();
        if (has_failed) {
            assert_string_equal(read_dump(&fixture, NULL), "");
            assert_string_equal(read_map(&fixture), "");
            assert_int_equal(call(fixture.profiler), 0);
        }
        assert_string_equal(read_dump(&fixture, NULL), records);
        assert_non_null(strstr(read_map(&fixture), lines));
        assert_int_equal(strcspn(read_map(&fixture), "\n") + (*lines != 0), fixture.bytes.count);
    }
    assert_true(number > 1);
}

static int announce_everything(struct jitscope *profiler)
{
    return announce(profiler, with_everything());
}

static int announce_by_address(struct jitscope *profiler)
{
    struct jitscope_function function = named("fetched");
    function.code = NULL, function.address = (uintptr_t)code;
    return announce(profiler, function);
}

static int move_unknown_function(struct jitscope *profiler)
{
    struct jitscope_function function = named("moved");
    return jitscope_move(profiler, 0, 1, &function);
}

static int retire(struct jitscope *profiler)
{
    return jitscope_retire(profiler, ADDRESS);
}

static int report_deoptimization(struct jitscope *profiler)
{
    struct jitscope_deoptimization event = {sizeof event, ADDRESS, .reason = "overflow"};
    return jitscope_deoptimized(profiler, &event);
}

static struct buffer object_image;

static int announce_object(struct jitscope *profiler)
{
    struct jitscope_object object = {sizeof object, object_image.items, object_image.count,
                                     .bias = ADDRESS};
    return jitscope_announce_object(profiler, &object);
}

TEST(a_failed_allocation_is_an_error_and_writes_nothing)
{
    assert_fails_cleanly(announce_everything, "240", " rich\n");
    assert_fails_cleanly(announce_by_address, "0", " fetched\n");
    assert_fails_cleanly(move_unknown_function, "0", " moved\n");
    assert_fails_cleanly(retire, "2", "");
    assert_fails_cleanly(report_deoptimization, "2", "");
}

TEST(a_failed_allocation_announces_no_part_of_an_objects_function)
{
    assert_true(io_read_file(LOADED_OBJECT, &object_image));
    assert_fails_cleanly(announce_object, "240", " loaded\n");
    buffer_deinit(&object_image);
}

TEST(a_failed_allocation_writes_no_part_of_a_move)
{
    int number = 0;
    for (bool has_failed = true; has_failed; number++) {
        FIXTURE(fixture, JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP);
        struct jitscope_function function = named("f");
        uint64_t id;
        assert_int_equal(jitscope_announce(fixture.profiler, &function, &id), 0);
        function.name = "a name that is too long for the buffer of the first line";
        int status =
            WITH_FAILURE(number, &has_failed, jitscope_move(fixture.profiler, id, 1, &function));
        assert_int_equal(status, has_failed ? -ENOMEM : 0);
        assert_string_equal(read_dump(&fixture, NULL), has_failed ? "0" : "01");
        assert_int_equal(!strstr(read_map(&fixture), function.name), has_failed);
    }
    assert_true(number > 1);
}

TEST(a_failed_allocation_opens_nothing)
{
    static const uint32_t outputs[] = {JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP, JITSCOPE_RECORDER};
    for (size_t i = 0; i < ARRAY_LENGTH(outputs); i++) {
        int number = 0;
        for (bool has_failed = true; has_failed; number++) {
            FIXTURE(fixture, 0);
            int status =
                WITH_FAILURE(number, &has_failed, open_in(&fixture, outputs[i], &fixture.profiler));
            assert_int_equal(status, has_failed ? -ENOMEM : 0);
            assert_int_equal(!fixture.profiler, has_failed);
            assert_can_be_cancelled();
            assert_int_equal(has_failed ? rmdir(fixture.directory)
                                        : unlink(jitscope_dump_path(fixture.profiler)),
                             0);
        }
        assert_true(number > 3);
    }
}

TEST(a_forked_child_opens_its_dump_after_a_failed_allocation)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    pid_t child = fork();
    if (!child) {
        bool has_failed;
        const char *path = WITH_FAILURE(0, &has_failed, jitscope_dump_path(fixture.profiler));
        _exit(!has_failed || path || !jitscope_dump_path(fixture.profiler));
    }
    assert_child_succeeds(child);
}

TEST(there_is_no_room_after_a_function_if_an_allocation_fails)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    struct jitscope_function function = with_everything();
    int number = 0;
    for (bool has_failed = true; has_failed; number++) {
        errno = 0;
        size_t room =
            WITH_FAILURE(number, &has_failed, jitscope_room_after(fixture.profiler, &function));
        assert_int_equal(errno, has_failed ? ENOMEM : 0);
        assert_int_equal(!room, has_failed);
    }
    assert_true(number > 1);
}

TEST(asking_for_the_outputs_and_closing_need_no_memory)
{
    FIXTURE(fixture, JITSCOPE_JITDUMP);
    AUTO_FREE char *path = memory_format("%s", jitscope_dump_path(fixture.profiler));
    bool has_failed;
    uint32_t outputs = WITH_FAILURE(0, &has_failed, jitscope_outputs(fixture.profiler));
    assert_true(outputs == JITSCOPE_JITDUMP && !has_failed);
    fixture.profiler = WITH_FAILURE(0, &has_failed, (jitscope_close(fixture.profiler), NULL));
    assert_false(has_failed);
    assert_string_equal(read_dump(&fixture, path), "3");
}
