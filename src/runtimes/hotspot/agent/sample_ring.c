#include "runtimes/hotspot/agent/sample_ring.h"

#include "base/clock.h"
#include "base/io.h"
#include "runtimes/hotspot/agent/method_cache.h"

#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK_INTERVAL (100 * MILLISECOND)
#define LONGEST_WAIT_FOR_RECORDER (60 * SECOND)

enum { FILE_SIZE = AGENT_RING_START + AGENT_RING_SIZE };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct agent_ring_header *header; // NULL if there is none
    int fd;
    uint64_t opened_at, checked_at;
    struct method_cache methods;
    uint32_t method_count; // those that have been sent
    struct buffer method_record, sample_record;
} ring;

static void forget_methods(void)
{
    method_cache_clear(&ring.methods);
    ring.method_count = 0;
}

static void close_if_abandoned(uint64_t now)
{
    ring.checked_at = now;
    bool is_due = ring.header && (__atomic_load_n(&ring.header->is_claimed, __ATOMIC_ACQUIRE) ||
                                  now > ring.opened_at + LONGEST_WAIT_FOR_RECORDER);
    if (!is_due || flock(ring.fd, LOCK_EX | LOCK_NB) != 0)
        return;
    munmap(ring.header, FILE_SIZE);
    io_close(&ring.fd);
    ring.header = NULL;
    forget_methods();
}

static enum agent_status open_file(vm_event_set events)
{
    AUTO_CLOSE int fd = memfd_create(AGENT_RING_NAME, MFD_CLOEXEC);
    void *mapped = fd < 0 || ftruncate(fd, FILE_SIZE) != 0
                       ? MAP_FAILED
                       : mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return AGENT_CANNOT_WRITE;
    ring.header = mapped;
    ring.header->events = events;
    ring.fd = io_take(&fd);
    ring.opened_at = clock_now();
    return AGENT_RUNS;
}

enum agent_status sample_ring_open(vm_event_set events)
{
    pthread_mutex_lock(&lock);
    close_if_abandoned(clock_now());
    enum agent_status status = ring.header ? AGENT_IS_BUSY : open_file(events);
    pthread_mutex_unlock(&lock);
    return status;
}

void sample_ring_refuse(enum vm_event event)
{
    pthread_mutex_lock(&lock);
    if (ring.header)
        ring.header->refused |= 1U << event;
    pthread_mutex_unlock(&lock);
}

static bool append(const struct buffer *record)
{
    uint64_t written = ring.header->written;
    uint64_t used = written - __atomic_load_n(&ring.header->taken, __ATOMIC_ACQUIRE);
    if (used > AGENT_RING_SIZE || record->count > AGENT_RING_SIZE - used)
        return false;
    char *data = (char *)ring.header + AGENT_RING_START;
    size_t offset = written % AGENT_RING_SIZE, first = MIN(record->count, AGENT_RING_SIZE - offset);
    memcpy(data + offset, record->items, first);
    memcpy(data, record->items + first, record->count - first);
    __atomic_store_n(&ring.header->written, written + record->count, __ATOMIC_RELEASE);
    return true;
}

static bool send_method(struct known_method *method)
{
    struct buffer *record = &ring.method_record;
    record->count = 0;
    buffer_uleb(record, AGENT_RECORD_METHOD);
    buffer_uleb(record, ring.method_count + 1);
    buffer_string(record, method->name);
    buffer_string(record, method->file);
    if (append(record))
        method->number = ++ring.method_count;
    return method->number;
}

struct sample {
    enum vm_event event;
    uint64_t amount;
    char *class;
    jint frame_count;
    jvmtiFrameInfo frames[AGENT_MOST_FRAMES];
};

static bool send_sample(jvmtiEnv *jvmti, JNIEnv *jni, const struct sample *sample)
{
    ON_OUT_OF_MEMORY
        return false;
    if (ring.method_count + AGENT_MOST_FRAMES >= AGENT_MOST_METHODS)
        forget_methods();
    struct buffer *record = &ring.sample_record;
    record->count = 0;
    buffer_uleb(record, AGENT_RECORD_SAMPLE);
    buffer_uleb(record, sample->event);
    buffer_uleb(record, clock_now());
    buffer_uleb(record, (uint64_t)syscall(SYS_gettid));
    buffer_uleb(record, sample->amount);
    buffer_string(record, sample->class);
    buffer_uleb(record, (uint64_t)sample->frame_count);
    for (const jvmtiFrameInfo *frame = sample->frames; frame < sample->frames + sample->frame_count;
         frame++) {
        struct known_method *method = method_cache_get(&ring.methods, jvmti, jni, frame->method);
        if (!method || (!method->number && !send_method(method)))
            return false;
        buffer_uleb(record, method->number);
        buffer_uleb(record, known_method_line(method, (jint)frame->location));
    }
    return append(record);
}

bool sample_ring_add(jvmtiEnv *jvmti, JNIEnv *jni, enum vm_event event, uint64_t amount,
                     jclass class)
{
    struct sample sample;
    sample.event = event;
    sample.amount = amount;
    if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, AGENT_MOST_FRAMES, sample.frames,
                                &sample.frame_count) != JVMTI_ERROR_NONE ||
        (*jvmti)->GetClassSignature(jvmti, class, &sample.class, NULL) != JVMTI_ERROR_NONE)
        return true; // the JVM is ending
    pthread_mutex_lock(&lock);
    if (clock_now() > ring.checked_at + CHECK_INTERVAL)
        close_if_abandoned(clock_now());
    bool is_open = ring.header;
    if (is_open && !send_sample(jvmti, jni, &sample))
        ring.header->dropped++;
    pthread_mutex_unlock(&lock);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)sample.class);
    return is_open;
}
