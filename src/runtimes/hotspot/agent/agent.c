// libjitscope-jvm.so: a JVMTI agent that announces HotSpot's compiled methods and stubs. For a
// recorder it can also take samples: see sampling.h.
//
// It must never harm the JVM. So a failure only leaves it idle, and nothing is freed at exit, when
// events may still be on their way. Whatever allocates outside libjitscope has a guard of its own.
#include "base/cursor.h"
#include "runtimes/hotspot/agent/compiled_method.h"
#include "runtimes/hotspot/agent/sampling.h"

#include <errno.h>
#include <pthread.h>

static const jvmtiEvent code_events[] = {
    JVMTI_EVENT_COMPILED_METHOD_LOAD,
    JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
    JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
};

static jvmtiEnv *environment;

// Stubs are posted by threads that may hold the JVM's own locks. So nothing that holds this lock
// calls into the JVM.
static pthread_mutex_t profiler_lock = PTHREAD_MUTEX_INITIALIZER;
static struct jitscope *profiler;

// Is taken before the other, if both are.
static pthread_mutex_t describer_lock = PTHREAD_MUTEX_INITIALIZER;
static struct method_describer describer;

static void switch_events(jvmtiEventMode mode)
{
    for (size_t i = 0; i < ARRAY_LENGTH(code_events); i++)
        (*environment)->SetEventNotificationMode(environment, mode, code_events[i], NULL);
}

static void replace_profiler(struct jitscope *replacement)
{
    pthread_mutex_lock(&profiler_lock);
    jitscope_close(profiler);
    profiler = replacement;
    pthread_mutex_unlock(&profiler_lock);
    method_describer_forget(&describer);
}

static int announce(const struct jitscope_function *function)
{
    pthread_mutex_lock(&profiler_lock);
    int status = jitscope_announce(profiler, function, NULL);
    pthread_mutex_unlock(&profiler_lock);
    return status;
}

// A method that there is no memory for goes unannounced, and so shows as unnamed in the profile.
static bool describe(jvmtiEnv *jvmti, const struct compiled_method *method,
                     struct jitscope_function *function)
{
    ON_OUT_OF_MEMORY {
        method_describer_forget(&describer);
        return false;
    }
    return method_describer_describe(&describer, jvmti, method, function);
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code,
                                   jint map_length, const jvmtiAddrLocationMap *map,
                                   const void *compile_info)
{
    (void)map_length, (void)map; // `compile_info` has the same and more
    pthread_mutex_lock(&describer_lock);
    struct jitscope_function function;
    struct compiled_method compiled = {method, {code, (size_t)size}, compile_info};
    if (profiler && describe(jvmti, &compiled, &function) && announce(&function) == -EPIPE) {
        switch_events(JVMTI_DISABLE);
        replace_profiler(NULL);
    }
    pthread_mutex_unlock(&describer_lock);
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID method, const void *code)
{
    (void)jvmti, (void)method;
    pthread_mutex_lock(&profiler_lock);
    jitscope_retire(profiler, (uintptr_t)code);
    pthread_mutex_unlock(&profiler_lock);
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
    (void)jvmti;
    // These only hold other stubs, whose names they would hide.
    if (name && !span_starts_with(span_of(name), "StubRoutines"))
        announce(&(struct jitscope_function){sizeof(struct jitscope_function), name, code,
                                             .code_size = (size_t)size});
}

// Methods that were compiled while the JVM was starting have had no event.
static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni, (void)thread;
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static bool connect_to_jvm(JavaVM *vm)
{
    if (environment)
        return true;
    jvmtiEnv *jvmti;
    jvmtiCapabilities capabilities = {
        .can_generate_compiled_method_load_events = 1,
        .can_get_line_numbers = 1,
        .can_get_source_file_name = 1,
    };
    jvmtiEventCallbacks callbacks = {
        .CompiledMethodLoad = on_method_load,
        .CompiledMethodUnload = on_method_unload,
        .DynamicCodeGenerated = on_stub,
        .VMInit = on_vm_init,
    };
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return false;
    if ((*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE ||
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE) {
        (*jvmti)->DisposeEnvironment(jvmti);
        return false;
    }
    environment = jvmti;
    describer.java = vm;
    return true;
}

// Options are words with commas between. `directory` points into them, and so comes last.
static bool parse_options(const char *text, struct jitscope_options *options, bool *announces,
                          vm_event_set *events)
{
    *options = (struct jitscope_options){.struct_size = sizeof *options};
    bool obeys_environment = false;
    for (struct cursor words = cursor_over(span_of(text ? text : "")); cursor_left(&words);) {
        if (cursor_accept(&words, "directory=")) {
            options->directory = cursor_rest(&words).data;
            break;
        }
        if (cursor_accept(&words, AGENT_OPTION_EVENTS)) {
            *events = (vm_event_set)cursor_decimal(&words);
            cursor_accept(&words, ",");
            continue;
        }
        struct span word = cursor_until(&words, ',');
        if (span_is(word, "jitdump"))
            options->outputs |= JITSCOPE_JITDUMP;
        else if (span_is(word, "perf-map"))
            options->outputs |= JITSCOPE_PERF_MAP;
        else if (span_is(word, AGENT_OPTION_ATTACHED))
            options->outputs |= JITSCOPE_RECORDER;
        else if (span_is(word, AGENT_OPTION_LAUNCHED))
            obeys_environment = true;
        else
            return false;
    }
    *announces = options->outputs || obeys_environment || !*events;
    if (!options->outputs && !obeys_environment)
        options->outputs = JITSCOPE_JITDUMP;
    return true;
}

// Sets `*is_new` unless what is being written already will do.
static enum agent_status start(JavaVM *vm, struct jitscope_options *options, bool *is_new)
{
    uint32_t running = jitscope_outputs(profiler);
    uint32_t served = running | (running & JITSCOPE_JITDUMP ? JITSCOPE_RECORDER : 0);
    if (running && !(options->outputs & ~served))
        return AGENT_RUNS;
    options->outputs |= running;
    struct jitscope *opened;
    if (jitscope_open(options, &opened) != 0)
        return AGENT_CANNOT_WRITE;
    if (!opened)
        return AGENT_RUNS;
    if (!connect_to_jvm(vm)) {
        jitscope_close(opened);
        return AGENT_LACKS_EVENTS;
    }
    replace_profiler(opened);
    switch_events(JVMTI_ENABLE);
    *is_new = true;
    return AGENT_RUNS;
}

static enum agent_status start_with(JavaVM *vm, const char *text, bool is_live, bool *is_new)
{
    struct jitscope_options options;
    bool announces;
    vm_event_set events = 0;
    *is_new = false;
    if (!parse_options(text, &options, &announces, &events))
        return AGENT_BAD_OPTIONS;
    enum agent_status status = AGENT_RUNS;
    pthread_mutex_lock(&describer_lock);
    if (announces)
        status = start(vm, &options, is_new);
    pthread_mutex_unlock(&describer_lock);
    return status == AGENT_RUNS && events ? sampling_start(vm, events, is_live) : status;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    bool is_new;
    enum agent_status status = start_with(vm, options, false, &is_new);
    if (is_new)
        (*environment)
            ->SetEventNotificationMode(environment, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    // Any failure stops the JVM from starting, which is right only for the user's own typing.
    return status == AGENT_BAD_OPTIONS ? JNI_ERR : JNI_OK;
}

static bool is_live(JavaVM *vm)
{
    jvmtiPhase phase = JVMTI_PHASE_PRIMORDIAL;
    jvmtiEnv *jvmti = environment;
    if (!jvmti && (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return false;
    (*jvmti)->GetPhase(jvmti, &phase);
    if (jvmti != environment)
        (*jvmti)->DisposeEnvironment(jvmti);
    return phase == JVMTI_PHASE_LIVE;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    bool is_new = false;
    enum agent_status status =
        is_live(vm) ? start_with(vm, options, true, &is_new) : AGENT_TOO_EARLY;
    if (is_new) {
        (*environment)->GenerateEvents(environment, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
        (*environment)->GenerateEvents(environment, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    }
    return (jint)status;
}
