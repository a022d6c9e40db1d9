#include "lib/handle.h"

#include "base/clock.h"
#include "lib/files.h"
#include "lib/records.h"
#include "lib/settings.h"
#include "lib/sized.h"
#include "lib/unwind_data.h"

#include <pthread.h>
#include <sys/syscall.h>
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
    // What a call allocates belongs here, so that running out of memory leaks nothing.
    struct buffer records, map_line, fetched_code;
    struct unwind_scratch scratch;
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

// One call of the API, which holds the lock. A thread that was cancelled in a write would keep that
// for ever. An ON_OUT_OF_MEMORY comes after it, so that the call ends in the same way then.
struct api_call {
    struct jitscope *profiler;
    int cancel_state, caller_errno;
};

#define AUTO_CALL CLEANUP(end_call) __attribute__((unused)) struct api_call

static struct api_call begin_call(struct jitscope *profiler)
{
    struct api_call call = {profiler, .caller_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    take_lock();
    return call;
}

static void trim(struct buffer *buffer)
{
    if (buffer->capacity > LARGEST_KEPT_BUFFER)
        buffer_deinit(buffer);
}

static void end_call(struct api_call *call)
{
    if (call->profiler) {
        call->profiler->records.count = call->profiler->map_line.count = 0;
        trim(&call->profiler->records);
        trim(&call->profiler->fetched_code);
    }
    release_lock();
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->caller_errno;
}

static struct record_stamp stamp_now(const struct jitscope *profiler, uint64_t index)
{
    return (struct record_stamp){clock_now(), index, (uint32_t)profiler->pid};
}

static int flush(struct buffer *pending, struct output_file *file)
{
    int status = pending->count ? output_append(file, buffer_span(pending)) : 0;
    pending->count = 0;
    return status;
}

// Both are complete before either is written, so running out of memory writes nothing.
static int flush_both(struct jitscope *profiler)
{
    int dump_status = flush(&profiler->records, &profiler->dump);
    int map_status = flush(&profiler->map_line, &profiler->map);
    return dump_status ? dump_status : map_status;
}

static int open_files(struct jitscope *profiler)
{
    ON_OUT_OF_MEMORY
        return -ENOMEM;
    const struct settings *settings = &profiler->settings;
    profiler->pid = settings->other_pid ? settings->other_pid : getpid();
    profiler->first_own_id = profiler->next_id;
    profiler->opened_at = clock_now();
    int status = 0;
    if (settings->outputs & JITSCOPE_JITDUMP ||
        (settings->outputs & JITSCOPE_RECORDER && settings_recorder_is_there(settings))) {
        records_header(&profiler->records,
                       (struct record_stamp){clock_now(), .pid = (uint32_t)getpid()});
        status =
            output_open_dump(&profiler->dump, settings->directory, buffer_span(&profiler->records));
        profiler->records.count = 0;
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
static int catch_up_with_forks(struct jitscope *profiler)
{
    if (profiler->fork_count == fork_count)
        return 0;
    output_close(&profiler->dump);
    output_close(&profiler->map);
    return open_files(profiler);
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

static int prepare_to_write(struct jitscope *profiler)
{
    int status = catch_up_with_forks(profiler);
    if (status)
        return status;
    check_recorder(profiler, RECORDER_CHECK_INTERVAL);
    return outputs_now(profiler) ? 0 : -EPIPE;
}

static void destroy(struct api_call *call)
{
    struct jitscope *profiler = call->profiler;
    output_close(&profiler->dump);
    output_close(&profiler->map);
    settings_deinit(&profiler->settings);
    buffer_deinit(&profiler->records);
    buffer_deinit(&profiler->map_line);
    unwind_scratch_deinit(&profiler->scratch);
    buffer_deinit(&profiler->fetched_code);
    free(profiler);
    call->profiler = NULL;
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
    struct jitscope *profiler = fork_handler_status ? NULL : malloc(sizeof *profiler);
    if (!profiler) {
        settings_deinit(&settings);
        return -ENOMEM;
    }
    *profiler = (struct jitscope){settings, .dump = CLOSED_FILE, .map = CLOSED_FILE, .next_id = 1};

    AUTO_CALL call = begin_call(profiler);
    status = open_files(profiler);
    if (status)
        destroy(&call);
    *opened = call.profiler;
    return status;
}

void jitscope_close(struct jitscope *profiler)
{
    if (!profiler)
        return;
    AUTO_CALL call = begin_call(profiler);
    if (profiler->dump.fd >= 0 && profiler->fork_count == fork_count) {
        // Closing has no way to report a failure, so it does not allocate.
        char storage[JITDUMP_RECORD_HEADER_SIZE];
        struct buffer record = {storage, .capacity = sizeof storage};
        records_close(&record, stamp_now(profiler, 0));
        flush(&record, &profiler->dump);
    }
    destroy(&call);
}

uint32_t jitscope_outputs(struct jitscope *profiler)
{
    if (!profiler)
        return 0;
    AUTO_CALL call = begin_call(profiler);
    if (profiler->fork_count != fork_count)
        return profiler->settings.outputs;
    check_recorder(profiler, 0);
    return outputs_now(profiler);
}

const char *jitscope_dump_path(struct jitscope *profiler)
{
    if (!profiler)
        return NULL;
    AUTO_CALL call = begin_call(profiler);
    return catch_up_with_forks(profiler) == 0 ? profiler->dump.path : NULL;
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
    vec_reserve(&profiler->fetched_code, function->code_size);
    struct iovec local = {profiler->fetched_code.items, function->code_size},
                 remote = {(void *)(uintptr_t)function->address, function->code_size};
    ssize_t got = process_vm_readv(profiler->pid, &local, 1, &remote, 1, 0);
    function->code = local.iov_base;
    return (size_t)got == function->code_size ? 0 : -EFAULT;
}

static void add_map_line(struct jitscope *profiler, const struct jitscope_function *function)
{
    if (profiler->map.fd >= 0)
        records_map_line(&profiler->map_line, function);
}

static int write_function(struct jitscope *profiler, struct jitscope_function *function,
                          uint64_t id)
{
    int content_status = 0;
    if (profiler->dump.fd >= 0) {
        int status = function->code ? 0 : fetch_code(profiler, function);
        if (status)
            return status;
        content_status = records_function(&profiler->records, stamp_now(profiler, id), function,
                                          &profiler->scratch);
    }
    add_map_line(profiler, function);
    int status = flush_both(profiler);
    return status ? status : content_status;
}

static int announce(struct jitscope *profiler, struct jitscope_function *function, uint64_t *id)
{
    ON_OUT_OF_MEMORY
        return -ENOMEM;
    int status = prepare_to_write(profiler);
    if (status)
        return status;
    uint64_t size_before = profiler->dump.size;
    status = write_function(profiler, function, profiler->next_id);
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
    AUTO_CALL call = begin_call(profiler);
    return announce(profiler, &function, id);
}

static int move(struct jitscope *profiler, uint64_t id, uint64_t from,
                struct jitscope_function *function)
{
    ON_OUT_OF_MEMORY
        return -ENOMEM;
    int status = id < profiler->next_id ? prepare_to_write(profiler) : -EINVAL;
    if (status)
        return status;
    // A MOVE can only refer to a LOAD in the same file.
    if (id < profiler->first_own_id || profiler->dump.fd < 0)
        return write_function(profiler, function, profiler->next_id++);
    records_move(&profiler->records, stamp_now(profiler, id), from, function);
    add_map_line(profiler, function);
    return flush_both(profiler);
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
    AUTO_CALL call = begin_call(profiler);
    return move(profiler, id, from, &function);
}

int jitscope_retire(struct jitscope *profiler, uint64_t address)
{
    if (!profiler)
        return 0;
    AUTO_CALL call = begin_call(profiler);
    ON_OUT_OF_MEMORY
        return -ENOMEM;
    int status = prepare_to_write(profiler);
    if (status || profiler->dump.fd < 0)
        return status;
    records_retire(&profiler->records, stamp_now(profiler, 0), address);
    return flush(&profiler->records, &profiler->dump);
}

int handle_write_event(struct jitscope *profiler, struct jitdump_event event)
{
    AUTO_CALL call = begin_call(profiler);
    ON_OUT_OF_MEMORY
        return -ENOMEM;
    int status = prepare_to_write(profiler);
    if (status || profiler->dump.fd < 0)
        return status;
    event.tid = (uint32_t)(profiler->settings.other_pid ? profiler->pid : syscall(SYS_gettid));
    return records_event(&profiler->records, stamp_now(profiler, 0), &event)
               ? flush(&profiler->records, &profiler->dump)
               : -EMSGSIZE;
}

size_t jitscope_room_after(const struct jitscope *profiler, const struct jitscope_function *given)
{
    struct jitscope_function function;
    AUTO_BUFFER data = {0};
    CLEANUP(unwind_scratch_deinit) struct unwind_scratch scratch = {0};
    ON_OUT_OF_MEMORY
        return 0; // with errno set to ENOMEM
    if (!profiler || !(profiler->settings.outputs & JITSCOPE_JITDUMP) ||
        take_function(&function, given) || !unwind_data_append(&data, &function, &scratch))
        return 0;
    return unwind_data_offset(function.code_size) - function.code_size + data.count;
}
