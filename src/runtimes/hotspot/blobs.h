// These functions name the compiled methods and the stubs in a JVM's code cache, and give the
// methods their lines, inlined calls and unwind data.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/scopes.h"
#include "runtimes/hotspot/stubs.h"

struct known_blob {
    struct code_blob blob;
    uint64_t read_at;
    char *name; // once a call to it has been listed
};

// All zeros is ready for use.
struct blobs {
    VEC(struct known_blob) known; // in order of address
    struct code_blob last_found;
    struct stubs stubs;
    // What the last description points into.
    struct java_method method;
    struct scope_reader scopes;
    struct line_table lines;
    struct buffer code, eh_frame;
};

void blobs_deinit(struct blobs *blobs);
bool blobs_find(struct blobs *blobs, struct jvm *jvm, uint64_t address, struct vm_code *code);
bool blobs_describe_last(struct blobs *blobs, struct jvm *jvm, struct jit_description *description);
bool blobs_name(struct blobs *blobs, struct jvm *jvm, uint64_t address, struct buffer *name,
                uint64_t *start);
