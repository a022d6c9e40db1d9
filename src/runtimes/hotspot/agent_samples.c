#include "runtimes/hotspot/agent_samples.h"

#include "base/io.h"
#include "runtimes/hotspot/names.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <unistd.h>

#define LARGEST_AMOUNT (UINT64_C(1) << 50)

static bool read_header(int fd, struct agent_ring_header *header)
{
    return pread(fd, header, sizeof *header, 0) == sizeof *header;
}

static bool write_field(int fd, size_t offset, uint64_t value)
{
    return pwrite(fd, &value, sizeof value, (off_t)offset) == sizeof value;
}

// Only a file in memory has seals. One that is merely named like it must not be written to.
bool agent_samples_open(struct agent_samples *samples, const struct target *target,
                        vm_event_set events)
{
    AUTO_CLOSE int fd = procfs_reopen_descriptor(target_directory(target),
                                                 "/memfd:" AGENT_RING_NAME " (deleted)", O_RDWR);
    struct agent_ring_header header;
    if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0 || !read_header(fd, &header) || header.is_claimed ||
        header.events != events || flock(fd, LOCK_EX | LOCK_NB) != 0 ||
        !write_field(fd, offsetof(struct agent_ring_header, is_claimed), 1))
        return false;
    samples->fd = io_take(&fd);
    return samples->is_open = true;
}

void agent_samples_deinit(struct agent_samples *samples)
{
    if (samples->is_open)
        io_close(&samples->fd);
    vec_each (method, &samples->methods) {
        free(method->name);
        free(method->file);
    }
    vec_deinit(&samples->methods);
    vec_deinit(&samples->frames);
}

static bool is_part_of_locks(struct span name)
{
    return span_starts_with(name, "java.util.concurrent.locks.") ||
           span_starts_with(name, "java.util.concurrent.Semaphore") ||
           span_contains(name, ".misc.Unsafe.park(");
}

static void take_method(struct agent_samples *samples, struct cursor *records)
{
    uint64_t number = cursor_uleb(records);
    struct span name = cursor_string(records), file = cursor_string(records);
    records->failed |= number >= AGENT_MOST_METHODS;
    if (records->failed)
        return;
    vec_extend(&samples->methods, number + 1);
    struct sent_method *method = &samples->methods.items[number], old = *method;
    *method = (struct sent_method){memory_copy(name.data, name.size),
                                   memory_copy(file.data, file.size), 0, is_part_of_locks(name)};
    free(old.name);
    free(old.file);
}

// A wait belongs to the method that asked for the lock, and not to those inside the lock.
static void take_frames(struct agent_samples *samples, struct cursor *records,
                        struct vm_sample *sample, struct sample_sink *sink)
{
    uint64_t count = cursor_uleb(records);
    records->failed |= count > AGENT_MOST_FRAMES;
    sample->is_truncated = count == AGENT_MOST_FRAMES;
    samples->frames.count = 0;
    for (; count && !records->failed; count--) {
        uint64_t number = cursor_uleb(records), line = cursor_uleb(records);
        records->failed |= number >= samples->methods.count || !samples->methods.items[number].name;
        struct sent_method *method = records->failed ? NULL : &samples->methods.items[number];
        if (!method || (sample->event == VM_EVENT_LOCK_WAIT && method->is_part_of_locks &&
                        !samples->frames.count && count > 1))
            continue;
        if (!method->handle)
            method->handle = sink->add_function(sink, span_of(method->name), span_of(method->file));
        vec_push(&samples->frames, (struct sampled_frame){method->handle, (uint32_t)line});
    }
    sample->frames = samples->frames.items;
    sample->frame_count = samples->frames.count;
}

// The JVM samples at random distances in bytes, so a large object is all but certain to be chosen.
static uint64_t bytes_stood_for(uint64_t size)
{
    double bytes = (double)MAX(size, 1);
    return (uint64_t)(bytes / -expm1(-bytes / AGENT_ALLOCATION_INTERVAL));
}

// A lambda's class has a number that differs from run to run, and a lock waits on a part of itself.
static struct span shorten_class(struct span name, enum vm_event event)
{
    const char *lambda = memmem(name.data, name.size, "$$Lambda", strlen("$$Lambda"));
    const char *inner = memchr(name.data, '$', name.size);
    if (lambda)
        name.size = (size_t)(lambda - name.data) + strlen("$$Lambda");
    else if (inner && event == VM_EVENT_LOCK_WAIT && is_part_of_locks(name))
        name.size = (size_t)(inner - name.data);
    return name;
}

// False if it has to wait.
static bool take_sample(struct agent_samples *samples, struct cursor *records,
                        struct sample_sink *sink)
{
    uint64_t event = cursor_uleb(records);
    struct vm_sample sample = {(enum vm_event)(event % VM_EVENT_COUNT),
                               .time = cursor_uleb(records)};
    if (sample.time > sink->until)
        return false;
    sample.inner_tid = (uint32_t)cursor_uleb(records);
    uint64_t amount = cursor_uleb(records);
    struct span descriptor = cursor_string(records);
    records->failed |= event >= VM_EVENT_COUNT || amount > LARGEST_AMOUNT || !descriptor.size;
    take_frames(samples, records, &sample, sink);
    if (records->failed)
        return true;
    AUTO_BUFFER class = {0};
    java_append_type(&class, descriptor);
    buffer_text(&class);
    sample.object_class = shorten_class(buffer_span(&class), sample.event);
    sample.weight = sample.event == VM_EVENT_ALLOCATION ? bytes_stood_for(amount) : amount;
    sink->add_sample(sink, &sample);
    return true;
}

size_t agent_samples_parse(struct agent_samples *samples, struct span bytes,
                           struct sample_sink *sink)
{
    struct cursor records = cursor_over(bytes);
    while (cursor_left(&records)) {
        size_t start = records.offset;
        uint64_t kind = cursor_uleb(&records);
        if (kind == AGENT_RECORD_METHOD)
            take_method(samples, &records);
        else if (kind != AGENT_RECORD_SAMPLE)
            records.failed = true;
        else if (!take_sample(samples, &records, sink))
            return start;
    }
    samples->is_damaged |= records.failed;
    return bytes.size;
}

void agent_samples_take(struct agent_samples *samples, struct sample_sink *sink)
{
    uint64_t taken = samples->header.taken;
    if (!samples->is_open || !read_header(samples->fd, &samples->header))
        return;
    samples->header.taken = taken;
    // The kernel does not copy the header in one step, so it may show a value that never was.
    struct agent_ring_header again;
    uint64_t written = read_header(samples->fd, &again) ? again.written : 0;
    size_t size = MIN(written - taken, AGENT_RING_SIZE), offset = taken % AGENT_RING_SIZE;
    AUTO_BUFFER bytes = {0}, wrapped = {0};
    if (!size || written != samples->header.written ||
        !io_read_at(samples->fd, AGENT_RING_START + offset, MIN(size, AGENT_RING_SIZE - offset),
                    &bytes) ||
        !io_read_at(samples->fd, AGENT_RING_START, size - bytes.count, &wrapped))
        return;
    buffer_append(&bytes, wrapped.items, wrapped.count);
    samples->header.taken += agent_samples_parse(samples, buffer_span(&bytes), sink);
    write_field(samples->fd, offsetof(struct agent_ring_header, taken), samples->header.taken);
}

void agent_samples_start_over(struct agent_samples *samples)
{
    vec_each (method, &samples->methods)
        method->handle = 0;
    samples->dropped_before = samples->header.dropped;
}
