#include "push/pusher.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/priority.h"
#include "push/http.h"
#include "push/requests.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#define FIRST_DELAY (500 * MILLISECOND)
#define LONGEST_DELAY (60 * SECOND)
#define FINAL_WAIT (5 * SECOND)

enum { TRIES_IN_A_ROW = 3, MOST_REFUSALS = 9 };

struct waiting_file {
    int fd;
    size_t sent_count; // of its requests
    unsigned refusal_count;
};

enum push_outcome { PUSH_DONE, PUSH_LATER, PUSH_DROPPED };

struct pusher {
    const struct push_options *options;
    struct http *http;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    VEC(struct waiting_file) queue; // apart from the one being sent
    bool is_ending;
    atomic_bool gives_up;
    struct push_totals totals;
    uint64_t delay; // after the last failure, or 0 after a success
};

__attribute__((format(printf, 2, 3))) static void warn(const struct pusher *pusher,
                                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char text[2 * sizeof(struct error)];
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pusher->options->warn(text);
}

static struct waiting_file take_first(struct pusher *pusher)
{
    struct waiting_file file = pusher->queue.items[0];
    vec_drop_first(&pusher->queue, 1);
    return file;
}

void pusher_add(struct pusher *pusher, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    pthread_mutex_lock(&pusher->lock);
    AUTO_CLOSE int oldest =
        pusher->queue.count >= pusher->options->queue_size ? take_first(pusher).fd : -1;
    bool is_queued = fd >= 0;
    if (is_queued)
        vec_push(&pusher->queue, (struct waiting_file){.fd = fd});
    uint64_t dropped = pusher->totals.dropped += (uint64_t)(oldest >= 0) + !is_queued;
    pthread_cond_signal(&pusher->has_changed);
    pthread_mutex_unlock(&pusher->lock);
    if (oldest >= 0 || !is_queued)
        warn(pusher, "A profile was dropped before it could be pushed, which makes %" PRIu64 ".",
             dropped);
}

static struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

// The end of the recording cuts a long wait short. A fleet's machines must not all retry together.
static void back_off(struct pusher *pusher, uint64_t delay)
{
    pthread_mutex_lock(&pusher->lock);
    bool was_ending = pusher->is_ending;
    delay = was_ending ? FIRST_DELAY : delay - clock_now() % (delay / 4);
    struct timespec until = timespec_of(clock_now() + delay);
    while (pusher->is_ending == was_ending && !pusher->gives_up &&
           pthread_cond_clockwait(&pusher->has_changed, &pusher->lock, CLOCK_MONOTONIC, &until) ==
               0)
        continue;
    pthread_mutex_unlock(&pusher->lock);
}

// Then no other profile would fare better.
static bool is_unreachable(long status)
{
    return status == 0 || (status >= 502 && status <= 504);
}

// 422 stands for a bad profile, but also for storage that is down.
static bool may_pass(long status)
{
    return status == 0 || status == 408 || status == 422 || status == 429 || status >= 500;
}

// One that the server keeps refusing goes to the back of the queue, and is dropped in the end.
static enum push_outcome send_file(struct pusher *pusher, struct waiting_file *file)
{
    CLEANUP(push_requests_deinit) struct push_requests requests = {0};
    struct error error;
    bool is_ready = push_requests_init(&requests, &pusher->options->target, file->fd, &error);
    while (is_ready && !pusher->gives_up) {
        long status = http_post(pusher->http, requests.url.items,
                                buffer_span(&requests.bodies.items[file->sent_count]),
                                &pusher->gives_up, &error);
        if (status / 100 == 2) {
            pusher->delay = file->refusal_count = 0;
            if (++file->sent_count == requests.bodies.count)
                return PUSH_DONE;
            continue;
        }
        bool is_refusal = !is_unreachable(status);
        if (!may_pass(status) || (is_refusal && ++file->refusal_count == MOST_REFUSALS))
            break;
        if (!pusher->delay && !pusher->gives_up)
            warn(pusher, "Pushing failed, and will be tried again: %s.", error.message);
        pusher->delay = MIN(MAX(2 * pusher->delay, FIRST_DELAY), LONGEST_DELAY);
        back_off(pusher, pusher->delay);
        if (is_refusal && file->refusal_count >= TRIES_IN_A_ROW)
            return PUSH_LATER;
    }
    if (!pusher->gives_up)
        warn(pusher, "A profile could not be pushed, and was dropped: %s.", error.message);
    return PUSH_DROPPED;
}

static void *send_queued(void *context)
{
    struct pusher *pusher = context;
    priority_set(PRIORITY_BACKGROUND);
    pthread_mutex_lock(&pusher->lock);
    while (pusher->queue.count || !pusher->is_ending) {
        if (!pusher->queue.count) {
            pthread_cond_wait(&pusher->has_changed, &pusher->lock);
            continue;
        }
        struct waiting_file file = take_first(pusher);
        pthread_mutex_unlock(&pusher->lock);
        enum push_outcome outcome = pusher->gives_up ? PUSH_DROPPED : send_file(pusher, &file);
        pthread_mutex_lock(&pusher->lock);
        if (outcome == PUSH_LATER) {
            vec_push(&pusher->queue, file);
            continue;
        }
        io_close(&file.fd);
        ++*(outcome == PUSH_DONE ? &pusher->totals.sent : &pusher->totals.dropped);
    }
    pthread_mutex_unlock(&pusher->lock);
    return NULL;
}

// The recorder reads its signals from a descriptor, so no thread may take them.
static bool start_thread(struct pusher *pusher)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started = pthread_create(&pusher->thread, NULL, send_queued, pusher) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

struct pusher *pusher_create(const struct push_options *options, struct error *error)
{
    if (!pyroscope_check(&options->target, error))
        return NULL;
    AUTO_FREE char *tenant = pyroscope_tenant_header(&options->target);
    struct http *http = http_create(
        &(struct http_options){options->credentials, tenant, options->authorities}, error);
    if (!http)
        return NULL;
    struct pusher *pusher = memory_zeroed(1, sizeof *pusher);
    *pusher = (struct pusher){options, http, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_changed = PTHREAD_COND_INITIALIZER};
    vec_reserve(&pusher->queue, options->queue_size + 2); // it must not grow under the lock
    if (start_thread(pusher))
        return pusher;
    http_destroy(http);
    vec_deinit(&pusher->queue);
    free(pusher);
    error_set(error, "cannot start a thread for --push.");
    return NULL;
}

static void tell_thread(struct pusher *pusher, bool gives_up)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->is_ending = true;
    pusher->gives_up = gives_up;
    pthread_cond_signal(&pusher->has_changed);
    pthread_mutex_unlock(&pusher->lock);
}

struct push_totals pusher_destroy(struct pusher *pusher)
{
    tell_thread(pusher, false);
    struct timespec deadline = timespec_of(clock_now() + FINAL_WAIT);
    if (pthread_clockjoin_np(pusher->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
        tell_thread(pusher, true);
        pthread_join(pusher->thread, NULL);
    }
    struct push_totals totals = pusher->totals;
    http_destroy(pusher->http);
    vec_deinit(&pusher->queue);
    free(pusher);
    return totals;
}
