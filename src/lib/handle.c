// The core of the public API: one handle's files, across threads and forks.
#include "base/clock.h"
#include "formats/jitdump.h"
#include "lib/files.h"
#include "lib/records.h"
#include "lib/settings.h"
#include "lib/sized.h"
#include "lib/unwind_data.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 1 << 19,
    LARGEST_CODE = JITDUMP_LARGEST_RECORD - 2 * LONGEST_NAME,
    LARGEST_KEPT_BUFFER = 1 << 20,
};

#define RECORDER_CHECK_INTERVAL (100 * MILLISECOND)
#define LONGEST_WAIT_FOR_RECORDER (60 * SECOND)

struct jitscope {
    struct settings settings;
    unsigned fork_count; // when the files were opened
    pid_t pid;           // of the process that runs the code
    struct output_file dump, map;
    uint64_t opened_at, recorder_checked_at;
    uint64_t next_id, first_own_id; // earlier ids are a parent's
    struct buffer records, scratch, fetched_code;
};

// Writes to one file take turns in the kernel anyway, and one lock is simple to hold over a fork.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned fork_count;
static int fork_handler_status;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void release_lock_in_child(void)
{
    fork_count++;
    release_lock();
}

static void install_fork_handlers(void)
{
    fork_handler_status = -pthread_atfork(take_lock, release_lock, release_lock_in_child);
}

// Spans one call. A thread that was cancelled in a write would keep the lock for ever.
struct turn {
    struct jitscope *profiler;
    int cancel_state, caller_errno;
    unsigned failure_count;
};

#define AUTO_TURN CLEANUP(end_turn) __attribute__((unused)) struct turn

static struct turn begin_turn(struct jitscope *profiler)
{
    struct turn turn = {profiler, .caller_errno = errno, .failure_count = memory_failure_count()};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &turn.cancel_state);
    take_lock();
    return turn;
}

static void trim(struct buffer *buffer)
{
    if (buffer->capacity > LARGEST_KEPT_BUFFER)
        buffer_deinit(buffer);
}

static void end_turn(struct turn *turn)
{
    if (turn->profiler) {
        trim(&turn->profiler->records);
        trim(&turn->profiler->fetched_code);
    }
    release_lock();
    pthread_setcancelstate(turn->cancel_state, NULL);
    errno = turn->caller_errno;
}

static struct record_stamp stamp_now(const struct jitscope *profiler, uint64_t index)
{
    return (struct record_stamp){clock_now(), index, (uint32_t)profiler->pid};
}

static int flush_records(struct turn *turn, struct output_file *file)
{
    struct span records = buffer_span(&turn->profiler->records);
    turn->profiler->records.count = 0;
    return memory_failure_count() != turn->failure_count ? -ENOMEM : output_append(file, records);
}

static int open_files(struct turn *turn)
{
    struct jitscope *profiler = turn->profiler;
    const struct settings *settings = &profiler->settings;
    profiler->pid = settings->other_pid ? settings->other_pid : getpid();
    profiler->first_own_id = profiler->next_id;
    profiler->opened_at = clock_now();
    int status = 0;
    if (settings->outputs & JITSCOPE_JITDUMP ||
        (settings->outputs & JITSCOPE_RECORDER && settings_recorder_is_there(settings))) {
        AUTO_BUFFER header = {0};
        records_header(&header, (struct record_stamp){clock_now(), .pid = (uint32_t)getpid()});
        status = header.count == JITDUMP_HEADER_SIZE
                     ? output_open_dump(&profiler->dump, settings->directory, buffer_span(&header))
                     : -ENOMEM;
    }
    if (!status && settings->outputs & JITSCOPE_PERF_MAP)
        status = output_open_map(&profiler->map, profiler->pid);
    if (status)
        output_remove_dump(&profiler->dump);
    else
        profiler->fork_count = fork_count;
    return status;
}

// Done when a child first announces something, since most children only exec.
static int catch_up_with_forks(struct turn *turn)
{
    if (turn->profiler->fork_count == fork_count)
        return 0;
    output_close(&turn->profiler->dump);
    output_close(&turn->profiler->map);
    return open_files(turn);
}

static uint32_t outputs_now(const struct jitscope *profiler)
{
    return profiler->settings.outputs & ~(uint32_t)(profiler->dump.fd < 0 ? JITSCOPE_RECORDER : 0);
}

static void check_recorder(struct jitscope *profiler, uint64_t interval)
{
    uint64_t now = outputs_now(profiler) & JITSCOPE_RECORDER ? clock_now() : 0;
    if (!now || now - profiler->recorder_checked_at < interval)
        return;
    profiler->recorder_checked_at = now;
    if (output_is_abandoned(&profiler->dump,
                            now - profiler->opened_at > LONGEST_WAIT_FOR_RECORDER)) {
        output_remove_dump(&profiler->dump);
        profiler->settings.obeys_recorder = true; // so that children ask for themselves
    }
}

static int prepare_to_write(struct turn *turn)
{
    int status = catch_up_with_forks(turn);
    if (status)
        return status;
    check_recorder(turn->profiler, RECORDER_CHECK_INTERVAL);
    return outputs_now(turn->profiler) ? 0 : -EPIPE;
}

static void destroy(struct turn *turn)
{
    struct jitscope *profiler = turn->profiler;
    output_close(&profiler->dump);
    output_close(&profiler->map);
    settings_deinit(&profiler->settings);
    buffer_deinit(&profiler->records);
    buffer_deinit(&profiler->scratch);
    buffer_deinit(&profiler->fetched_code);
    free(profiler);
    turn->profiler = NULL;
}

int jitscope_open(const struct jitscope_options *options, struct jitscope **opened)
{
    if (!opened)
        return -EINVAL;
    *opened = NULL;
    struct settings settings;
    int status = settings_init(&settings, options);
    if (status || !settings.outputs)
        return status;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handlers);
    struct jitscope *profiler = fork_handler_status ? NULL : memory_zeroed(1, sizeof *profiler);
    if (!profiler) {
        settings_deinit(&settings);
        return -ENOMEM;
    }
    *profiler = (struct jitscope){settings, .dump = CLOSED_FILE, .map = CLOSED_FILE, .next_id = 1};

    AUTO_TURN turn = begin_turn(profiler);
    status = open_files(&turn);
    if (status)
        destroy(&turn);
    *opened = turn.profiler;
    return status;
}

void jitscope_close(struct jitscope *profiler)
{
    if (!profiler)
        return;
    AUTO_TURN turn = begin_turn(profiler);
    if (profiler->dump.fd >= 0 && profiler->fork_count == fork_count) {
        records_close(&profiler->records, stamp_now(profiler, 0));
        flush_records(&turn, &profiler->dump);
    }
    destroy(&turn);
}

uint32_t jitscope_outputs(struct jitscope *profiler)
{
    if (!profiler)
        return 0;
    AUTO_TURN turn = begin_turn(profiler);
    if (profiler->fork_count != fork_count)
        return profiler->settings.outputs;
    check_recorder(profiler, 0);
    return outputs_now(profiler);
}

const char *jitscope_dump_path(struct jitscope *profiler)
{
    if (!profiler)
        return NULL;
    AUTO_TURN turn = begin_turn(profiler);
    return catch_up_with_forks(&turn) == 0 ? profiler->dump.path : NULL;
}

static int take_function(struct jitscope_function *function, const struct jitscope_function *given)
{
    int status = sized_copy(function, sizeof *function, given);
    if (status)
        return status;
    if (!function->address)
        function->address = (uintptr_t)function->code;
    if (function->code_size > LARGEST_CODE ||
        (function->name && strnlen(function->name, LONGEST_NAME) == LONGEST_NAME))
        return -EMSGSIZE;
    return function->code_size ? 0 : -EINVAL;
}

static int take_placed_function(struct jitscope_function *function,
                                const struct jitscope_function *given)
{
    int status = take_function(function, given);
    if (status)
        return status;
    bool is_placed =
        function->address && function->address + function->code_size > function->address;
    return is_placed && function->name && *function->name ? 0 : -EINVAL;
}

// Through the kernel even for this process, so that a wrong address is only an error.
static int fetch_code(struct jitscope *profiler, struct jitscope_function *function)
{
    if (!vec_reserve(&profiler->fetched_code, function->code_size))
        return -ENOMEM;
    struct iovec local = {profiler->fetched_code.items, function->code_size},
                 remote = {(void *)(uintptr_t)function->address, function->code_size};
    ssize_t got = process_vm_readv(profiler->pid, &local, 1, &remote, 1, 0);
    function->code = local.iov_base;
    return (size_t)got == function->code_size ? 0 : -EFAULT;
}

static int write_map_line(struct turn *turn, const struct jitscope_function *function)
{
    if (turn->profiler->map.fd < 0)
        return 0;
    records_map_line(&turn->profiler->records, function);
    return flush_records(turn, &turn->profiler->map);
}

static int write_function(struct turn *turn, struct jitscope_function *function, uint64_t id)
{
    struct jitscope *profiler = turn->profiler;
    int content_status = 0, dump_status = 0;
    if (profiler->dump.fd >= 0) {
        int status = function->code ? 0 : fetch_code(profiler, function);
        if (status)
            return status;
        content_status = records_function(&profiler->records, stamp_now(profiler, id), function,
                                          &profiler->scratch);
        dump_status = flush_records(turn, &profiler->dump);
    }
    int map_status = write_map_line(turn, function);
    if (dump_status)
        return dump_status;
    return map_status ? map_status : content_status;
}

static int announce(struct turn *turn, struct jitscope_function *function, uint64_t *id)
{
    struct jitscope *profiler = turn->profiler;
    ON_OUT_OF_MEMORY {
        turn->profiler->records.count = 0;
        return -ENOMEM;
    }
    int status = prepare_to_write(turn);
    if (status)
        return status;
    uint64_t size_before = profiler->dump.size;
    status = write_function(turn, function, profiler->next_id);
    if (profiler->dump.size != size_before) {
        if (id)
            *id = profiler->next_id;
        profiler->next_id++;
    }
    return status;
}

int jitscope_announce(struct jitscope *profiler, const struct jitscope_function *given,
                      uint64_t *id)
{
    if (id)
        *id = 0;
    if (!profiler)
        return 0;
    struct jitscope_function function;
    int status = take_placed_function(&function, given);
    if (status)
        return status;
    AUTO_TURN turn = begin_turn(profiler);
    return announce(&turn, &function, id);
}
int jitscope_move(struct jitscope *profiler, uint64_t id, uint64_t from,
                  const struct jitscope_function *given)
{
    if (!profiler)
        return 0;
    struct jitscope_function function;
    int status = take_placed_function(&function, given);
    if (status)
        return status;
    AUTO_TURN turn = begin_turn(profiler);
    status = id < profiler->next_id ? prepare_to_write(&turn) : -EINVAL;
    if (status)
        return status;
    // A MOVE can only refer to a LOAD in the same file.
    if (id < profiler->first_own_id || profiler->dump.fd < 0)
        return write_function(&turn, &function, profiler->next_id++);
    records_move(&profiler->records, stamp_now(profiler, id), from, &function);
    status = flush_records(&turn, &profiler->dump);
    int map_status = write_map_line(&turn, &function);
    return status ? status : map_status;
}

int jitscope_retire(struct jitscope *profiler, uint64_t address)
{
    if (!profiler)
        return 0;
    AUTO_TURN turn = begin_turn(profiler);
    int status = prepare_to_write(&turn);
    if (status || profiler->dump.fd < 0)
        return status;
    records_retire(&profiler->records, stamp_now(profiler, 0), address);
    return flush_records(&turn, &profiler->dump);
}

size_t jitscope_room_after(const struct jitscope *profiler, const struct jitscope_function *given)
{
    struct jitscope_function function;
    AUTO_BUFFER data = {0};
    AUTO_BUFFER scratch = {0};
    if (!profiler || !(profiler->settings.outputs & JITSCOPE_JITDUMP) ||
        take_function(&function, given) || !unwind_data_append(&data, &function, &scratch))
        return 0;
    return unwind_data_offset(function.code_size) - function.code_size + data.count;
}
