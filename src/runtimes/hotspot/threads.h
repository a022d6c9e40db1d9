// The kernel keeps 15 bytes of a thread's name, and JDK 8 gives it none. This function reads the
// whole name from the thread's object in the Java heap.
#pragma once

#include "runtimes/hotspot/jvm.h"

// All zeros is ready for use.
struct java_threads {
    struct map by_id; // HotSpot's records, as they were last seen
};

void java_threads_deinit(struct java_threads *threads);
// `tid` is as the JVM sees it. Appends the name in UTF-8, or returns false.
bool java_threads_read_name(struct java_threads *threads, struct jvm *jvm, uint32_t tid,
                            struct buffer *name);
