// This cache holds names and line tables by jmethodID. They are looked up while an event guarantees
// that the id is valid, and kept, since most methods are inlined into many others.
#pragma once

#include "base/buffer.h"
#include "base/map.h"

#include <jvmti.h>

struct known_method {
    const char *name, *file; // as in hotspot/names.h
    uint32_t number;         // for the cache's user; 0 at first
    size_t line_count;
    jvmtiLineNumberEntry lines[]; // in order; the text follows them
};

// All zeros is an empty one.
struct method_cache {
    struct map methods;
};

// Makes earlier results invalid.
void method_cache_clear(struct method_cache *cache);
// NULL if the JVM does not know the method.
struct known_method *method_cache_get(struct method_cache *cache, jvmtiEnv *jvmti, JNIEnv *jni,
                                      jmethodID id);
// 0 if it has no lines. A negative index stands for the method's entry.
uint32_t known_method_line(const struct known_method *method, jint bytecode_index);
