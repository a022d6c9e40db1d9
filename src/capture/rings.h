// The kernel writes to one ring buffer for each CPU, and these functions merge them into a single
// stream of events in order of time.
//
// The recorder drains the rings as it goes. While it is busy, say with loading symbols, a helper
// thread moves records to a bounded backlog, so that the kernel need not drop any.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "formats/perf_record.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

struct ring {
    bool is_unused; // since its CPU was offline
    int cpu, fd;
    struct perf_event_mmap_page *control;
    uint64_t head;
    struct span next; // the oldest record, or empty
    uint64_t next_time;
    struct buffer unwrapped;
};

struct rings {
    VEC(struct ring) all;
    size_t size; // of each ring's data
    struct perf_layout layout;
    bool has_been_full;

    pthread_t helper;
    int helper_stop_fd; // -1 unless the helper runs
    int news_fd; // the helper makes it readable whenever it has moved records, if `tells_news`
    atomic_bool tells_news;
    VEC(struct pollfd) helper_fds;
    pthread_mutex_t lock;
    struct buffer backlog, batch;
};

typedef void event_handler(void *context, const struct event *event);

// The rings are as large as the limit on locked memory allows, up to `wanted_size`.
bool rings_init(struct rings *rings, size_t wanted_size, struct error *error);
void rings_deinit(struct rings *rings);
// Call once `layout` is set.
void rings_start_helper(struct rings *rings);
// Whether each record of this size is news by itself.
bool rings_tell_of_each(const struct rings *rings, size_t record_size);
// Handles every event up to now, and returns that time. If memory runs out, it first handles those
// that it could take, and the rest stay in the rings.
uint64_t rings_drain(struct rings *rings, event_handler *handle, void *context);

enum { FORMAT_LOST = 1 << 4 }; // for read_format; newer than the headers jitscope builds with

// The attribute that all of jitscope's events start from.
struct perf_event_attr perf_base_attribute(void);
int perf_open(struct perf_event_attr *attribute, pid_t task, int cpu);
int perf_open_on_cgroup(struct perf_event_attr *attribute, int cgroup_fd, int cpu);

typedef VEC(int) cpu_list;

// Appends the CPUs in one of the kernel's lists, such as "online".
void cpu_list_read(const char *name, cpu_list *cpus);
