#include "runtimes/hotspot/interpreted_methods.h"

#include "base/clock.h"
#include "runtimes/hotspot/interpreter_frames.h"
#include "runtimes/hotspot/methods.h"

// A class may be unloaded, and another put in the very same place.
#define METHOD_LIFETIME SECOND

struct known_method {
    uint64_t bytecodes, name_hash, read_at;
    uint32_t bytecode_count, function;
};

void interpreted_methods_deinit(struct interpreted_methods *methods)
{
    map_each (slot, &methods->by_address)
        free(slot->pointer);
    map_deinit(&methods->by_address);
}

// The register is ahead of the saved position. A frame that is being built has neither.
static bool find_index(const struct known_method *method, const struct vm_frame *frame,
                       uint32_t *index)
{
    const uint64_t positions[] = {frame->values[FRAME_POSITION],
                                  frame->values[FRAME_SAVED_POSITION]};
    for (size_t i = 0; i < ARRAY_LENGTH(positions); i++) {
        if (positions[i] - method->bytecodes < method->bytecode_count) {
            *index = (uint32_t)(positions[i] - method->bytecodes);
            return true;
        }
    }
    *index = 0;
    return !frame->values[FRAME_SAVED_POSITION] || !method->bytecode_count;
}

static uint32_t add_function(struct jvm *jvm, struct java_method *method, struct frame_sink *sink)
{
    if (method->file.count)
        java_method_read_lines(method, &jvm->vm);
    return sink->add_function(sink, &(struct vm_function){
                                        .name = buffer_span(&method->name),
                                        .file = buffer_span(&method->file),
                                        .tier = span_of("interpreter"),
                                        .size = method->bytecode_count,
                                        .lines = &method->lines,
                                    });
}

// What was read before still holds if the process has gone.
static struct known_method *read_method(struct interpreted_methods *methods, struct jvm *jvm,
                                        uint64_t address, struct frame_sink *sink)
{
    struct known_method *known = map_get_pointer(&methods->by_address, address);
    CLEANUP(java_method_deinit) struct java_method method = {0};
    if (!jvm->has_tables || !java_method_read(&method, &jvm->vm, address))
        return known;
    if (!known)
        map_set_pointer(&methods->by_address, address, known = memory_zeroed(1, sizeof *known));
    uint64_t name_hash = hash_bytes(buffer_span(&method.name));
    bool is_same = known->function && known->name_hash == name_hash &&
                   known->bytecode_count == method.bytecode_count;
    *known = (struct known_method){method.bytecodes, name_hash, sink->time, method.bytecode_count,
                                   is_same ? known->function : add_function(jvm, &method, sink)};
    return known;
}

void interpreted_methods_symbolize(struct interpreted_methods *methods, struct jvm *jvm,
                                   const struct vm_frame *frame, struct frame_sink *sink)
{
    uint64_t address = frame->values[FRAME_METHOD];
    const struct known_method *method = map_get_pointer(&methods->by_address, address);
    uint32_t index;
    if (address && (!method || sink->time > method->read_at + METHOD_LIFETIME ||
                    !find_index(method, frame, &index)))
        method = read_method(methods, jvm, address, sink);
    if (method && find_index(method, frame, &index))
        sink->add_frame(sink, method->function, index);
}
