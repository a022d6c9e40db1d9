// A `struct jvm` is one running JVM as it is seen from outside: its memory, and the tables that the
// rest of the reader goes by. The JVM sets those up as it starts, so they are sought until found.
#pragma once

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/interpreter.h"
#include "symbols/module.h"
#include "target/remote_memory.h"

// Variables that the tables leave out, and that only a libjvm with a symbol table shows.
enum jvm_variable {
    JVM_STUB_LIST,
    JVM_THREAD_NAME_OFFSET,
    JVM_STRING_VALUE_OFFSET,
    JVM_STRING_CODER_OFFSET,
    JVM_VARIABLE_COUNT,
};

// Addresses in libjvm, or 0.
struct jvm_layout {
    uint64_t exports[VM_EXPORT_COUNT], variables[JVM_VARIABLE_COUNT];
};

struct jvm {
    struct hotspot_access access;
    const struct jvm_layout *layout;
    struct remote_memory *memory;
    uint64_t bias;
    bool is_denied, is_gone;

    bool has_tables, has_code_cache, has_interpreter;
    uint64_t first_sought_at, sought_at;
    struct hotspot vm;
    struct code_cache code_cache;
    struct interpreter interpreter;
};

void jvm_layout_init(struct jvm_layout *layout, const struct module *library);
// It must not be moved afterwards.
void jvm_init(struct jvm *jvm, const struct jvm_layout *layout, struct remote_memory *memory,
              uint64_t bias);
void jvm_deinit(struct jvm *jvm);
// Its address in the process, or 0.
uint64_t jvm_variable(const struct jvm *jvm, enum jvm_variable variable);
// Reads whichever tables are still missing, unless that failed a moment ago.
void jvm_seek_tables(struct jvm *jvm);
void jvm_seek_tables_now(struct jvm *jvm);
