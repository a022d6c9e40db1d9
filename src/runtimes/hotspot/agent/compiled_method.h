// A describer turns the event for a compiled method into what libjitscope announces.
#pragma once

#include "jitscope.h"
#include "runtimes/hotspot/agent/method_cache.h"
#include "runtimes/hotspot/code_cache.h"

struct compiled_method {
    jmethodID id;
    struct span code;
    const void *compile_info;
};

// Set `java` and zero the rest.
struct method_describer {
    JavaVM *java;
    struct method_cache methods;
    struct map announced; // compile ids, by the address of their code

    // JVMTI gives neither the tier nor the size of the frame.
    bool has_sought_vm, has_vm;
    uint64_t agreement_count; // how often in a row its tables have agreed with an event
    struct hotspot_access access;
    void *library;
    struct hotspot vm;
    struct code_cache code_cache;

    VEC(struct jitscope_line) lines;
    VEC(struct jitscope_inline) inlines;
    struct map call_numbers;
    struct buffer eh_frame;
};

// False if there is nothing to announce. `function` is valid until the describer is next used.
bool method_describer_describe(struct method_describer *describer, jvmtiEnv *jvmti,
                               const struct compiled_method *method,
                               struct jitscope_function *function);
// Frees what it has learned.
void method_describer_forget(struct method_describer *describer);
