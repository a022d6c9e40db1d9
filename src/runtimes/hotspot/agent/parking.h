// The locks of java.util.concurrent wait in Unsafe.park(), for which JVMTI has no event. These
// functions put one of the agent's in its place, which times the JVM's own. It stays there for
// good.
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

// Called in a thread that has just been parked for this many nanoseconds.
typedef void park_listener(JNIEnv *jni, uint64_t duration);

// The environment's NativeMethodBind must be parking_on_bind(). It may be called again.
bool parking_intercept(jvmtiEnv *jvmti, JNIEnv *jni, park_listener *listener);
void JNICALL parking_on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                             void *address, void **new_address);
// For a listener: a local reference to the class of the lock that was waited for. NULL if the wait
// was for something else, such as a condition, a latch or a future.
jclass parking_find_lock_class(jvmtiEnv *jvmti, JNIEnv *jni);
