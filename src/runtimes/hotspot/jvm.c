#include "runtimes/hotspot/jvm.h"

#include "base/clock.h"

// Reading the first table takes milliseconds, and never succeeds for a JVM that is too old.
#define SHORTEST_SEEK_INTERVAL (5 * MILLISECOND)
#define LONGEST_SEEK_INTERVAL SECOND

static bool read_memory(struct hotspot_access *access, uint64_t address, size_t size,
                        struct buffer *bytes)
{
    struct jvm *jvm = CONTAINER_OF(access, struct jvm, access);
    enum read_status status = remote_memory_read(jvm->memory, address, size, bytes);
    jvm->is_denied |= status == READ_DENIED;
    jvm->is_gone = status == READ_GONE;
    return status == READ_DONE;
}

static uint64_t find_export(struct hotspot_access *access, const char *symbol)
{
    const struct jvm *jvm = CONTAINER_OF(access, struct jvm, access);
    for (size_t i = 0; i < VM_EXPORT_COUNT; i++) {
        if (jvm->layout->exports[i] && strcmp(symbol, hotspot_export_names[i]) == 0)
            return jvm->layout->exports[i] + jvm->bias;
    }
    return 0;
}

void jvm_layout_init(struct jvm_layout *layout, const struct module *library)
{
    for (size_t i = 0; i < VM_EXPORT_COUNT; i++)
        layout->exports[i] = module_find_export(library, hotspot_export_names[i]);
    // The second spelling is that of JDK 11 and before.
    static const char *const symbols[JVM_VARIABLE_COUNT][2] = {
        [JVM_STUB_LIST] = {"_ZN12StubCodeDesc5_listE"},
        [JVM_THREAD_NAME_OFFSET] = {"_ZN16java_lang_Thread12_name_offsetE"},
        [JVM_STRING_VALUE_OFFSET] = {"_ZN16java_lang_String13_value_offsetE",
                                     "_ZN16java_lang_String12value_offsetE"},
        [JVM_STRING_CODER_OFFSET] = {"_ZN16java_lang_String13_coder_offsetE",
                                     "_ZN16java_lang_String12coder_offsetE"},
    };
    for (size_t i = 0; i < JVM_VARIABLE_COUNT; i++) {
        layout->variables[i] = module_find_variable(library, symbols[i][0]);
        if (!layout->variables[i] && symbols[i][1])
            layout->variables[i] = module_find_variable(library, symbols[i][1]);
    }
}

uint64_t jvm_variable(const struct jvm *jvm, enum jvm_variable variable)
{
    uint64_t address = jvm->layout->variables[variable];
    return address ? address + jvm->bias : 0;
}

void jvm_init(struct jvm *jvm, const struct jvm_layout *layout, struct remote_memory *memory,
              uint64_t bias)
{
    *jvm = (struct jvm){{read_memory, find_export}, layout, memory, .bias = bias};
}

void jvm_deinit(struct jvm *jvm)
{
    interpreter_deinit(&jvm->interpreter);
    hotspot_deinit(&jvm->vm);
}

void jvm_seek_tables_now(struct jvm *jvm)
{
    if (jvm->has_interpreter)
        return;
    if (!jvm->has_tables) {
        jvm->sought_at = clock_now();
        jvm->first_sought_at = jvm->first_sought_at ? jvm->first_sought_at : jvm->sought_at;
        hotspot_deinit(&jvm->vm);
        jvm->has_tables = hotspot_init(&jvm->vm, &jvm->access);
    }
    // The heaps are all there once the interpreter has been begun.
    jvm->has_interpreter = jvm->has_tables && interpreter_init(&jvm->interpreter, &jvm->vm);
    jvm->has_code_cache = jvm->has_tables && code_cache_init(&jvm->code_cache, &jvm->vm);
}

void jvm_seek_tables(struct jvm *jvm)
{
    uint64_t interval = MAX((jvm->sought_at - jvm->first_sought_at) / 4, SHORTEST_SEEK_INTERVAL);
    if (jvm->has_tables || clock_now() - jvm->sought_at >= MIN(interval, LONGEST_SEEK_INTERVAL))
        jvm_seek_tables_now(jvm);
}
