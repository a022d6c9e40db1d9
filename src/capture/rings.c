#include "capture/rings.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/priority.h"
#include "capture/refusal.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_RING = 32 << 10, ONE_COPY = 60000, LARGEST_BACKLOG = 48 << 20 };

struct perf_event_attr perf_base_attribute(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_open(struct perf_event_attr *attribute, pid_t task, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attribute, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_open_on_cgroup(struct perf_event_attr *attribute, int cgroup_fd, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attribute, cgroup_fd, cpu, -1,
                        PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
}

static size_t mapped_size(const struct rings *rings)
{
    return rings->size + (size_t)getpagesize();
}

static void close_rings(struct rings *rings)
{
    vec_each (ring, &rings->all) {
        if (ring->control != MAP_FAILED)
            munmap(ring->control, mapped_size(rings));
        io_close(&ring->fd);
        buffer_deinit(&ring->unwrapped);
    }
    vec_deinit(&rings->all);
}

// Without root there is seldom BPF, so each copy of a stack wakes the helper, and a VM's own can be
// read at once.
static size_t watermark_of(const struct rings *rings)
{
    return MIN(rings->size / 4, geteuid() ? ONE_COPY : SIZE_MAX);
}

bool rings_tell_of_each(const struct rings *rings, size_t record_size)
{
    return rings->helper_stop_fd >= 0 && rings->news_fd >= 0 && record_size > watermark_of(rings);
}

enum attempt { RINGS_OPEN, RINGS_TOO_LARGE, RINGS_REFUSED };

// A ring belongs to an idle event on the recorder itself, so it outlives any thread of the target.
static enum attempt open_ring(struct rings *rings, int cpu)
{
    struct perf_event_attr attribute = perf_base_attribute();
    attribute.watermark = 1;
    attribute.wakeup_watermark = (uint32_t)watermark_of(rings);
    vec_reserve(&rings->all, rings->all.count + 1);
    struct ring ring = {.cpu = cpu, .fd = perf_open(&attribute, 0, cpu)};
    if (ring.fd < 0)
        return RINGS_REFUSED;
    ring.control = mmap(NULL, mapped_size(rings), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    vec_push(&rings->all, ring);
    // Enough for any record, so that it never grows under the lock.
    vec_reserve(&vec_last(&rings->all)->unwrapped, UINT16_MAX);
    return ring.control != MAP_FAILED ? RINGS_OPEN : RINGS_TOO_LARGE;
}

void cpu_list_read(const char *name, cpu_list *cpus)
{
    // A list such as 0-3,8.
    AUTO_FREE char *path = memory_format("/sys/devices/system/cpu/%s", name);
    AUTO_BUFFER text = {0};
    if (!io_read_file(path, &text))
        buffer_format(&text, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    struct cursor list = cursor_over(buffer_span(&text));
    do {
        uint64_t first = cursor_decimal(&list);
        uint64_t last = cursor_accept(&list, "-") ? cursor_decimal(&list) : first;
        for (uint64_t cpu = first; cpu <= last; cpu++)
            vec_push(cpus, (int)cpu);
    } while (cursor_accept(&list, ","));
}

// A process's affinity is no guide, since the target may change its own. Nor is `online`: a CPU may
// be switched on later, and containers show a list of their own there.
static enum attempt open_rings(struct rings *rings)
{
    cpu_list present = {0};
    cpu_list_read("present", &present);
    enum attempt attempt = RINGS_OPEN;
    for (size_t i = 0; i < present.count && attempt == RINGS_OPEN; i++)
        attempt = open_ring(rings, present.items[i]);
    vec_deinit(&present);
    return attempt;
}

// The helper lends its priority to a thread that was preempted while it held the lock.
static void init_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(lock, &attributes) != 0)
        pthread_mutex_init(lock, NULL);
    pthread_mutexattr_destroy(&attributes);
}

bool rings_init(struct rings *rings, size_t wanted_size, struct error *error)
{
    *rings = (struct rings){.helper_stop_fd = -1, .news_fd = -1};
    init_lock(&rings->lock);
    for (rings->size = wanted_size; rings->size >= SMALLEST_RING; rings->size /= 2) {
        enum attempt attempt = open_rings(rings);
        int number = errno;
        if (attempt == RINGS_OPEN)
            return true;
        close_rings(rings);
        if (attempt == RINGS_REFUSED)
            return refusal_explain(number, NULL, 0, refusal_read_setting(), error);
    }
    return error_set(error,
                     "no locked memory is left for the sample buffers; another profiler of "
                     "yours may hold it. Raise `ulimit -l` or kernel.perf_event_mlock_kb.%s",
                     memory_is_limited() ? " They also count towards `ulimit -v`." : "");
}

void rings_deinit(struct rings *rings)
{
    if (rings->helper_stop_fd >= 0) {
        eventfd_write(rings->helper_stop_fd, 1);
        pthread_join(rings->helper, NULL);
        io_close(&rings->helper_stop_fd);
    }
    io_close(&rings->news_fd);
    close_rings(rings);
    vec_deinit(&rings->helper_fds);
    buffer_deinit(&rings->backlog);
    buffer_deinit(&rings->batch);
}

// Finds the ring's oldest record, unless it is later than `cutoff`.
static void peek(const struct rings *rings, struct ring *ring, uint64_t cutoff)
{
    const char *data = (const char *)ring->control + getpagesize();
    uint64_t tail = ring->control->data_tail;
    size_t offset = tail & (rings->size - 1), to_end = rings->size - offset;
    // Headers are aligned and so never wrap.
    size_t size = perf_record_size((struct span){data + offset, ring->head - tail});
    ring->next = (struct span){data + offset, size};
    if (size > to_end) {
        ring->unwrapped.count = 0;
        buffer_append(&ring->unwrapped, data + offset, to_end);
        buffer_append(&ring->unwrapped, data, size - to_end);
        ring->next = buffer_span(&ring->unwrapped);
    }
    ring->next_time = perf_record_time(&rings->layout, ring->next);
    // A time far ahead means another time namespace, where waiting would be for ever.
    if (ring->next_time > cutoff && ring->next_time - cutoff < SECOND)
        ring->next.size = 0;
}

// The kernel reserves a whole stack copy in every sample, most of which is usually unused.
static bool move_to_backlog(struct rings *rings, struct ring *ring)
{
    struct span record = ring->next, slack = perf_record_slack(&rings->layout, record);
    size_t before = (size_t)(slack.data - record.data);
    if (!vec_try_reserve(&rings->backlog,
                         rings->backlog.count + record.size + 2 * sizeof(uint32_t)))
        return false;
    buffer_u32(&rings->backlog, (uint32_t)slack.size);
    buffer_u32(&rings->backlog, (uint32_t)(record.size - slack.size));
    buffer_append(&rings->backlog, record.data, before);
    buffer_append(&rings->backlog, slack.data + slack.size, record.size - before - slack.size);
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + record.size,
                     __ATOMIC_RELEASE);
    return true;
}

// The caller reads `cutoff` from the clock, before this reads the heads. So if a record is taken,
// so is every record that caused it, such as the mapping of the code that was sampled, from
// whichever CPU it came. False if some records were left for want of memory.
static bool collect(struct rings *rings, uint64_t cutoff)
{
    vec_each (ring, &rings->all) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        rings->has_been_full |= ring->head - ring->control->data_tail >=
                                rings->size - MIN(rings->size / 2, 2 * UINT16_MAX);
        peek(rings, ring, cutoff);
    }
    for (;;) {
        struct ring *oldest = NULL;
        vec_each (ring, &rings->all) {
            if (ring->next.size && (!oldest || ring->next_time < oldest->next_time))
                oldest = ring;
        }
        if (!oldest)
            return true;
        if (!move_to_backlog(rings, oldest))
            return false;
        peek(rings, oldest, cutoff);
    }
}

// It makes only soft reservations, and so has no ON_OUT_OF_MEMORY.
static void *keep_rings_clear(void *context)
{
    struct rings *rings = context;
    priority_set(PRIORITY_URGENT); // it has only milliseconds, and little to do
    for (bool running = true; running;) {
        poll(rings->helper_fds.items, rings->helper_fds.count, -1);
        running = !rings->helper_fds.items[0].revents;
        pthread_mutex_lock(&rings->lock);
        if (running && rings->backlog.count < LARGEST_BACKLOG)
            collect(rings, clock_now());
        pthread_mutex_unlock(&rings->lock);
        if (rings->tells_news)
            eventfd_write(rings->news_fd, 1);
    }
    return NULL;
}

// Growing it later would wait for the lock on the address space, which a starved thread may hold.
// Its pages cost nothing until they are used, except under a limit on the address space.
static void reserve_backlog(struct buffer *backlog)
{
    backlog->items = memory_is_limited() ? NULL : malloc(LARGEST_BACKLOG);
    backlog->capacity = backlog->items ? LARGEST_BACKLOG : 0;
}

void rings_start_helper(struct rings *rings)
{
    reserve_backlog(&rings->backlog);
    reserve_backlog(&rings->batch);
    vec_reserve(&rings->helper_fds, 1 + rings->all.count);
    rings->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    // Without it recording still works, and loses samples sooner.
    rings->helper_stop_fd = eventfd(0, EFD_CLOEXEC);
    if (rings->helper_stop_fd < 0)
        return;
    vec_push(&rings->helper_fds, (struct pollfd){.fd = rings->helper_stop_fd, .events = POLLIN});
    vec_each (ring, &rings->all)
        vec_push(&rings->helper_fds, (struct pollfd){.fd = ring->fd, .events = POLLIN});
    if (pthread_create(&rings->helper, NULL, keep_rings_clear, rings) != 0) {
        io_close(&rings->helper_stop_fd);
        return;
    }
    // No nice value wins against thousands of busy threads. Without privileges this fails.
    pthread_setschedparam(rings->helper, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

uint64_t rings_drain(struct rings *rings, event_handler *handle, void *context)
{
    if (rings->tells_news)
        eventfd_read(rings->news_fd, &(eventfd_t){0});
    pthread_mutex_lock(&rings->lock);
    uint64_t cutoff = clock_now();
    bool is_complete = collect(rings, cutoff);
    struct buffer full = rings->backlog;
    rings->backlog = rings->batch;
    rings->backlog.count = 0;
    rings->batch = full;
    pthread_mutex_unlock(&rings->lock);

    for (struct cursor batch = cursor_over(buffer_span(&full)); cursor_left(&batch);) {
        uint32_t slack_size = cursor_u32(&batch);
        struct span record = cursor_bytes(&batch, cursor_u32(&batch));
        struct event event;
        if (perf_record_parse_compacted(&rings->layout, record, slack_size, &event))
            handle(context, &event);
    }
    if (!is_complete)
        memory_fail();
    return cutoff;
}
