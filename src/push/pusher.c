#include "push/pusher.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/priority.h"
#include "exports/pprof.h"
#include "profile/reader.h"
#include "push/http.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define FIRST_DELAY (500 * MILLISECOND)
#define LONGEST_DELAY (60 * SECOND)
#define FINAL_WAIT (5 * SECOND)

struct pusher {
    const struct push_options *options;
    struct http *http;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    VEC(int) queue; // oldest first, apart from the one being sent
    bool is_ending;
    atomic_bool gives_up;
    struct push_totals totals;
    bool is_failing;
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

static int take_oldest(struct pusher *pusher)
{
    int fd = pusher->queue.items[0];
    memmove(pusher->queue.items, pusher->queue.items + 1, --pusher->queue.count * sizeof fd);
    return fd;
}

void pusher_add(struct pusher *pusher, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    pthread_mutex_lock(&pusher->lock);
    AUTO_CLOSE int oldest =
        pusher->queue.count >= pusher->options->queue_size ? take_oldest(pusher) : -1;
    bool is_queued = fd >= 0;
    if (is_queued)
        vec_push(&pusher->queue, fd);
    uint64_t dropped = pusher->totals.dropped += (uint64_t)(oldest >= 0) + !is_queued;
    pthread_cond_signal(&pusher->has_changed);
    pthread_mutex_unlock(&pusher->lock);
    if (oldest >= 0 || !is_queued)
        warn(pusher, "A profile was dropped before it could be pushed, which makes %" PRIu64 ".",
             dropped);
}

// All that the thread allocates is allocated here. `url` ends with a NUL.
static bool make_request(const struct pusher *pusher, int fd, struct buffer *url,
                         struct buffer *body, struct error *error)
{
    struct stat status;
    AUTO_BUFFER bytes = {0};
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(selection_deinit) struct selection selection = {0};
    ON_OUT_OF_MEMORY
        return error_set(error, "out of memory");
    if (fstat(fd, &status) != 0 || !io_read_at(fd, 0, (size_t)status.st_size, &bytes))
        return error_set(error, "its file could not be read: %s", strerror(errno));
    if (!profile_read(&profile, buffer_span(&bytes), "its file", error) ||
        !selection_init(&selection, &profile, &(struct filter){0}, error))
        return false;
    pyroscope_append_url(url, &pusher->options->target, &profile);
    pprof_append(body, &selection, PPROF_LABEL_PROGRAMS);
    buffer_text(url);
    return true;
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

static bool is_temporary_failure(long status)
{
    return status == 0 || status == 408 || status == 429 || status >= 500;
}

static bool send_file(struct pusher *pusher, int fd)
{
    AUTO_BUFFER url = {0}, body = {0};
    struct error error;
    bool is_ready = make_request(pusher, fd, &url, &body, &error);
    // One that the server always fails on must not hold up the rest for ever.
    for (uint64_t delay = FIRST_DELAY; is_ready && !pusher->gives_up;
         delay = MIN(2 * delay, LONGEST_DELAY)) {
        long status =
            http_post(pusher->http, url.items, buffer_span(&body), &pusher->gives_up, &error);
        if (status / 100 == 2) {
            pusher->is_failing = false;
            return true;
        }
        if (!is_temporary_failure(status) || (status == 500 && delay == LONGEST_DELAY))
            break;
        if (!pusher->is_failing && !pusher->gives_up)
            warn(pusher, "Pushing failed, and will be tried again: %s.", error.message);
        pusher->is_failing = true;
        back_off(pusher, delay);
    }
    if (!pusher->gives_up)
        warn(pusher, "A profile could not be pushed, and was dropped: %s.", error.message);
    return false;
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
        AUTO_CLOSE int fd = take_oldest(pusher);
        pthread_mutex_unlock(&pusher->lock);
        bool is_sent = !pusher->gives_up && send_file(pusher, fd);
        pthread_mutex_lock(&pusher->lock);
        ++*(is_sent ? &pusher->totals.sent : &pusher->totals.dropped);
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
    vec_reserve(&pusher->queue, options->queue_size); // it must not grow under the lock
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
