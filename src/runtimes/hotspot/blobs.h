// These functions name the compiled methods and the stubs in a JVM's code cache, and give the
// methods unwind data. They give no lines: those come only from the agent.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/methods.h"

// All zeros is ready for use.
struct blobs {
    VEC(struct code_blob) known; // in order of address
    struct code_blob last_found;
    // What the last description points into.
    struct java_method method;
    struct line_table tier_only;
    struct buffer code, eh_frame;
};

void blobs_deinit(struct blobs *blobs);
bool blobs_find(struct blobs *blobs, struct jvm *jvm, uint64_t address, struct vm_code *code);
bool blobs_describe_last(struct blobs *blobs, struct jvm *jvm, struct jit_description *description);
