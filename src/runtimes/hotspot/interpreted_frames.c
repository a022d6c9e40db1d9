// Interpreted frames. Each method is one code, whose offsets are bytecode indices.
#include "base/clock.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/methods.h"
#include "stackwalk/listing.h"

// A class may be unloaded, and another put in the very same place.
#define METHOD_LIFETIME SECOND

struct interpreted_method {
    uint64_t bytecodes, read_at;
    uint32_t bytecode_count, code;
};

void jvm_methods_deinit(struct jvm *jvm)
{
    map_each (slot, &jvm->methods)
        free(slot->pointer);
    map_deinit(&jvm->methods);
    map_deinit(&jvm->method_codes);
    map_deinit(&jvm->method_frames);
}

static void add_lines(struct jvm *jvm, struct profile *profile, struct java_method *method,
                      uint32_t code)
{
    string_id file = profile_string(profile, buffer_span(&method->file));
    if (!file)
        return;
    java_method_read_lines(method, &jvm->vm);
    source_files_note(jvm->process->sources, profile, &jvm->process->target, file);
    vec_each (entry, &method->lines) {
        struct profile_location location = {profile->codes.items[code].function, file, entry->line,
                                            0};
        if (entry == vec_last(&method->lines) || entry[1].index != entry->index)
            vec_push(&profile->lines, (struct profile_line){code, entry->index,
                                                            profile_location(profile, location)});
    }
}

static uint32_t code_of(struct jvm *jvm, struct profile *profile, struct java_method *method)
{
    string_id symbol = profile_string(profile, buffer_span(&method->name));
    uint64_t key = map_pair_key(symbol, method->bytecode_count);
    uint32_t row = (uint32_t)map_get(&jvm->method_codes, key);
    if (row)
        return row;
    struct code_name name;
    runtime_parse_name(&hotspot_runtime, buffer_span(&method->name), &name);
    struct profile_code code = {
        .size = method->bytecode_count,
        .function = jit_function_row(profile, &name),
        .symbol = symbol,
        .kind = CODE_INTERPRETED,
    };
    buffer_deinit(&name.function);
    code.tier = profile_string(profile, span_of("interpreter"));
    row = profile_append(&profile->codes, code);
    map_set(&jvm->method_codes, key, row);
    listing_add_problem(profile, row, "it was interpreted. The addresses are bytecode indices");
    add_lines(jvm, profile, method, row);
    return row;
}

// The first of the frame's positions that lies in the method. A frame that is being built has none.
static bool find_index(const struct interpreted_method *method,
                       const uint64_t words[FRAME_WORD_COUNT], uint32_t *index)
{
    *index = 0;
    for (int i = FRAME_POSITION; i <= FRAME_SAVED_POSITION; i++) {
        if (words[i] - method->bytecodes < method->bytecode_count) {
            *index = (uint32_t)(words[i] - method->bytecodes);
            return true;
        }
    }
    return !words[FRAME_SAVED_POSITION] || !method->bytecode_count;
}

// What was read before still holds if the process has gone.
static struct interpreted_method *read_method(struct jvm *jvm, struct profile *profile,
                                              uint64_t address, struct interpreted_method *known,
                                              uint64_t time)
{
    CLEANUP(java_method_deinit) struct java_method method = {0};
    if (!jvm->has_tables || !java_method_read(&method, &jvm->vm, address))
        return known;
    if (!known &&
        !map_set_pointer(&jvm->methods, address, known = memory_zeroed(1, sizeof *known))) {
        free(known);
        return NULL;
    }
    if (known)
        *known = (struct interpreted_method){method.bytecodes, time, method.bytecode_count,
                                             code_of(jvm, profile, &method)};
    return known;
}

uint32_t jvm_methods_frame(struct jvm *jvm, struct profile *profile,
                           const uint64_t words[FRAME_WORD_COUNT], uint64_t time)
{
    struct interpreted_method *method = map_get_pointer(&jvm->methods, words[FRAME_METHOD]);
    uint32_t index;
    if (!method || time > method->read_at + METHOD_LIFETIME || !find_index(method, words, &index))
        method = read_method(jvm, profile, words[FRAME_METHOD], method, time);
    if (!method || !find_index(method, words, &index))
        return 0;
    uint64_t key = map_pair_key(method->code, index);
    uint32_t frame = (uint32_t)map_get(&jvm->method_frames, key);
    if (!frame) {
        frame = profile_add_frame(profile, method->code, index, false);
        map_set(&jvm->method_frames, key, frame);
    }
    return frame;
}
