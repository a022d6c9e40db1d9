#include "runtimes/hotspot/agent/parking.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <stddef.h>

#define LOCKS "java/util/concurrent/locks/"

typedef void JNICALL park_function(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time);

static _Atomic(park_function *) own_park;
static park_listener *listening;
static jclass unsafe_class, synchronizer_class, stamped_class, latch_class;
static jmethodID park_method, register_method, bind_method;
static jfieldID blocker_field;

// A class whose only member is `static native void bind(boolean)`.
static const char binder[] = "\xca\xfe\xba\xbe\0\0\0\x34\0\7"
                             "\1\0\17jitscope/Binder\7\0\1\1\0\20java/lang/Object\7\0\3"
                             "\1\0\4bind\1\0\4(Z)V"
                             "\0\x30\0\2\0\4\0\0\0\0"
                             "\0\1\1\10\0\5\0\6\0\0"
                             "\0\0";

// For a moment the JVM's own is not known. Callers of park() must expect it to return early.
static void JNICALL park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time)
{
    park_function *own = own_park;
    if (!own)
        return;
    uint64_t start = clock_now();
    own(jni, unsafe, is_absolute, time);
    if (!(*jni)->ExceptionCheck(jni))
        listening(jni, clock_now() - start);
}

void JNICALL parking_on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                             void *address, void **new_address)
{
    (void)jvmti, (void)jni, (void)thread;
    if (method != park_method || address == (void *)park)
        return;
    own_park = (park_function *)address;
    *new_address = (void *)park;
}

static bool register_native(JNIEnv *jni, jclass class, const char *name, const char *descriptor,
                            void *function)
{
    JNINativeMethod method = {(char *)name, (char *)descriptor, function};
    return (*jni)->RegisterNatives(jni, class, &method, 1) == JNI_OK;
}

// The JVM prints a warning if one of its own methods is bound anew, unless the caller's caller is a
// class of the boot loader. So this calls itself first. The JVM tells its own function only when it
// binds that in the place of another.
static void JNICALL bind(JNIEnv *jni, jclass class, jboolean is_inner)
{
    if (!is_inner)
        (*jni)->CallStaticVoidMethod(jni, class, bind_method, JNI_TRUE);
    else if (register_native(jni, unsafe_class, "park", "(ZJ)V", (void *)park))
        (*jni)->CallStaticVoidMethod(jni, unsafe_class, register_method);
}

static jclass find_class(JNIEnv *jni, const char *name)
{
    jclass class = (*jni)->FindClass(jni, name);
    (*jni)->ExceptionClear(jni);
    return class ? (*jni)->NewGlobalRef(jni, class) : NULL;
}

static bool find_members(JNIEnv *jni)
{
    unsafe_class = find_class(jni, "jdk/internal/misc/Unsafe");
    unsafe_class = unsafe_class ? unsafe_class : find_class(jni, "sun/misc/Unsafe");
    synchronizer_class = find_class(jni, LOCKS "AbstractOwnableSynchronizer");
    stamped_class = find_class(jni, LOCKS "StampedLock");
    latch_class = find_class(jni, "java/util/concurrent/CountDownLatch$Sync");
    jclass thread_class = find_class(jni, "java/lang/Thread");
    if (!unsafe_class || !synchronizer_class || !stamped_class || !latch_class || !thread_class)
        return false;
    blocker_field = (*jni)->GetFieldID(jni, thread_class, "parkBlocker", "Ljava/lang/Object;");
    park_method = blocker_field ? (*jni)->GetMethodID(jni, unsafe_class, "park", "(ZJ)V") : NULL;
    register_method =
        park_method ? (*jni)->GetStaticMethodID(jni, unsafe_class, "registerNatives", "()V") : NULL;
    return register_method;
}

static void replace_park(jvmtiEnv *jvmti, JNIEnv *jni)
{
    jclass class = (*jni)->DefineClass(jni, NULL, NULL, (const jbyte *)binder, sizeof binder - 1);
    bind_method = class ? (*jni)->GetStaticMethodID(jni, class, "bind", "(Z)V") : NULL;
    if (!bind_method || !register_native(jni, class, "bind", "(Z)V", (void *)bind))
        return;
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_NATIVE_METHOD_BIND, NULL);
    (*jni)->CallStaticVoidMethod(jni, class, bind_method, JNI_FALSE);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, JVMTI_EVENT_NATIVE_METHOD_BIND, NULL);
}

bool parking_intercept(jvmtiEnv *jvmti, JNIEnv *jni, park_listener *listener)
{
    listening = listener;
    if (!own_park && find_members(jni))
        replace_park(jvmti, jni);
    (*jni)->ExceptionClear(jni);
    return own_park;
}

jclass parking_find_lock_class(jvmtiEnv *jvmti, JNIEnv *jni)
{
    jthread thread = NULL;
    (*jvmti)->GetCurrentThread(jvmti, &thread);
    jobject blocker = thread ? (*jni)->GetObjectField(jni, thread, blocker_field) : NULL;
    bool is_lock = blocker && !(*jni)->IsInstanceOf(jni, blocker, latch_class) &&
                   ((*jni)->IsInstanceOf(jni, blocker, synchronizer_class) ||
                    (*jni)->IsInstanceOf(jni, blocker, stamped_class));
    return is_lock ? (*jni)->GetObjectClass(jni, blocker) : NULL;
}
