#include "runtimes/hotspot/agent/sampling.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtimes/hotspot/agent/parking.h"
#include "runtimes/hotspot/agent/sample_ring.h"

#include <stdatomic.h>

// A shorter wait is sampled with a chance in proportion to its length, and then stands for this.
#define WAIT_PERIOD MILLISECOND

static jvmtiEnv *environment;
static _Atomic vm_event_set sampled_events;

static bool switch_event(jvmtiEvent event, enum vm_event part_of)
{
    jvmtiEventMode mode = sampled_events >> part_of & 1 ? JVMTI_ENABLE : JVMTI_DISABLE;
    return (*environment)->SetEventNotificationMode(environment, mode, event, NULL) ==
               JVMTI_ERROR_NONE ||
           mode == JVMTI_DISABLE;
}

static void switch_events(vm_event_set events)
{
    sampled_events = events;
    if (!switch_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, VM_EVENT_ALLOCATION))
        sample_ring_refuse(VM_EVENT_ALLOCATION);
    if (!switch_event(JVMTI_EVENT_MONITOR_CONTENDED_ENTER, VM_EVENT_LOCK_WAIT) ||
        !switch_event(JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, VM_EVENT_LOCK_WAIT))
        sample_ring_refuse(VM_EVENT_LOCK_WAIT);
}

static void add_sample(JNIEnv *jni, enum vm_event event, uint64_t amount, jclass class)
{
    if (class && !sample_ring_add(environment, jni, event, amount, class))
        switch_events(0);
}

static void JNICALL on_allocation(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size)
{
    (void)jvmti, (void)thread, (void)object;
    add_sample(jni, VM_EVENT_ALLOCATION, (uint64_t)size, class);
}

// The clock's low digits serve as the random number.
static bool is_sampled(uint64_t duration)
{
    return sampled_events >> VM_EVENT_LOCK_WAIT & 1 &&
           (clock_now() * 0x9e3779b97f4a7c15 >> 32) % WAIT_PERIOD < duration;
}

// A virtual thread may end its wait on another of the system's, so the JVM keeps the time.
static void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object)
{
    (void)jni, (void)thread, (void)object;
    (*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)(uintptr_t)clock_now());
}

static void JNICALL on_monitor_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object)
{
    (void)thread;
    void *start = NULL;
    (*jvmti)->GetThreadLocalStorage(jvmti, NULL, &start);
    (*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
    uint64_t duration = clock_now() - (uintptr_t)start;
    if (start && is_sampled(duration))
        add_sample(jni, VM_EVENT_LOCK_WAIT, MAX(duration, WAIT_PERIOD),
                   (*jni)->GetObjectClass(jni, object));
}

static void on_park(JNIEnv *jni, uint64_t duration)
{
    if (is_sampled(duration))
        add_sample(jni, VM_EVENT_LOCK_WAIT, MAX(duration, WAIT_PERIOD),
                   parking_find_lock_class(environment, jni));
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)thread;
    if (sampled_events >> VM_EVENT_LOCK_WAIT & 1 && !parking_intercept(jvmti, jni, on_park))
        sample_ring_refuse(VM_EVENT_LOCK_WAIT);
}

static bool connect_to_jvm(JavaVM *vm)
{
    jvmtiCapabilities capabilities = {
        .can_get_line_numbers = 1,
        .can_get_source_file_name = 1,
        .can_generate_monitor_events = 1,
        .can_generate_native_method_bind_events = 1,
    };
    jvmtiEventCallbacks callbacks = {
        .SampledObjectAlloc = on_allocation,
        .MonitorContendedEnter = on_monitor_wait,
        .MonitorContendedEntered = on_monitor_entry,
        .NativeMethodBind = parking_on_bind,
        .VMInit = on_vm_init,
    };
    if (!environment && (*vm)->GetEnv(vm, (void **)&environment, JVMTI_VERSION_1_0) != JNI_OK)
        return false;
    return (*environment)->AddCapabilities(environment, &capabilities) == JVMTI_ERROR_NONE &&
           (*environment)->SetEventCallbacks(environment, &callbacks, sizeof callbacks) ==
               JVMTI_ERROR_NONE;
}

// JDK 8 lacks this, and later ones give it to only one agent.
static void prepare_for_allocations(void)
{
    jvmtiCapabilities capabilities = {.can_generate_sampled_object_alloc_events = 1};
    if ((*environment)->AddCapabilities(environment, &capabilities) == JVMTI_ERROR_NONE)
        (*environment)->SetHeapSamplingInterval(environment, AGENT_ALLOCATION_INTERVAL);
}

enum agent_status sampling_start(JavaVM *vm, vm_event_set events, bool is_live)
{
    if (!connect_to_jvm(vm))
        return AGENT_LACKS_EVENTS;
    enum agent_status status = sample_ring_open(events);
    if (status != AGENT_RUNS)
        return status;
    if (events >> VM_EVENT_ALLOCATION & 1)
        prepare_for_allocations();
    switch_events(events);
    JNIEnv *jni;
    if (!is_live)
        (*environment)
            ->SetEventNotificationMode(environment, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    else if ((*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK)
        on_vm_init(environment, jni, NULL);
    return AGENT_RUNS;
}
