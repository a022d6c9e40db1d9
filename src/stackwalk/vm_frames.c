#include "stackwalk/vm_frames.h"

#include "stackwalk/listing.h"

struct profile_sink {
    struct frame_sink base;
    struct profile *profile;
    struct process_sites *sites;
    const struct runtime *runtime;
    frame_rows *rows;
};

// Of several lines for one position, the last holds.
static void add_lines(struct profile_sink *sink, const struct vm_function *function, uint32_t code)
{
    struct profile *profile = sink->profile;
    if (!function->file.size || !function->lines)
        return;
    vec_each (entry, function->lines) {
        if (entry != vec_last(function->lines) && entry[1].position == entry->position)
            continue;
        string_id file = profile_string(profile, entry->file.size ? entry->file : function->file);
        process_note_source(sink->sites->process, file);
        struct profile_location location = {profile->codes.items[code].function, file, entry->line,
                                            0};
        vec_push(&profile->lines,
                 (struct profile_line){code, entry->position, profile_location(profile, location)});
    }
}

// A handle is a code's row.
static uint32_t add_function(struct frame_sink *base, const struct vm_function *function)
{
    struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, base);
    struct profile *profile = sink->profile;
    string_id symbol = profile_string(profile, function->name);
    const uint32_t identity[] = {symbol, function->size, profile_string(profile, function->file),
                                 runtime_set_of(sink->runtime)};
    uint64_t key = hash_bytes((struct span){(const char *)identity, sizeof identity});
    uint32_t row = (uint32_t)map_get(&sink->sites->vm_codes, key);
    if (row)
        return row;
    struct code_name name;
    runtimes_parse_name(runtime_set_of(sink->runtime), function->name, &name);
    struct profile_code code = {
        .size = function->size,
        .function = jit_function_row(profile, &name),
        .symbol = symbol,
        .kind = CODE_INTERPRETED,
    };
    buffer_deinit(&name.function);
    code.tier = profile_string(profile, function->tier);
    row = profile_append(&profile->codes, code);
    map_set(&sink->sites->vm_codes, key, row);
    listing_add_problem(profile, row, "it was interpreted. The addresses are bytecode indices");
    add_lines(sink, function, row);
    return row;
}

uint32_t vm_frames_source_code(struct profile *profile, struct process_sites *sites,
                               struct profile_code code, const char *why_no_listing)
{
    uint64_t key = ~map_pair_key(code.function, code.tier);
    uint32_t row = (uint32_t)map_get(&sites->vm_codes, key);
    if (row)
        return row;
    row = profile_append(&profile->codes, code);
    map_set(&sites->vm_codes, key, row);
    listing_add_problem(profile, row, why_no_listing);
    return row;
}

static uint32_t add_source_function(struct frame_sink *base, const struct source_function *function)
{
    struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, base);
    struct profile *profile = sink->profile;
    struct code_name name = {
        .file = function->file, .line = function->line, .is_runtime = function->is_runtime};
    buffer_append(&name.function, function->name.data, function->name.size);
    struct profile_code code = {
        .function = jit_function_row(profile, &name),
        .symbol = profile_string(profile, function->name),
        .tier = profile_string(profile, span_of(function->file.size ? "interpreter" : "")),
        .kind = function->file.size ? CODE_INTERPRETED : CODE_JIT,
    };
    buffer_deinit(&name.function);
    if (function->file.size)
        process_note_source(sink->sites->process, profile_string(profile, function->file));
    return vm_frames_source_code(profile, sink->sites, code,
                                 function->file.size ? "it was interpreted"
                                                     : "it is built into the runtime");
}

void vm_frames_add_line(struct profile *profile, uint32_t code, uint32_t offset, uint32_t line)
{
    uint32_t function = profile->codes.items[code].function;
    struct profile_location place = {function, profile->functions.items[function].file, line, 0};
    vec_push(&profile->lines,
             (struct profile_line){code, offset, line ? profile_location(profile, place) : 0});
}

// A code without a size is that of a source function.
uint32_t vm_frames_at(struct profile *profile, struct process_sites *sites, uint32_t code,
                      uint32_t position)
{
    uint64_t key = map_pair_key(code, position);
    uint32_t frame = (uint32_t)map_get(&sites->vm_frames, key);
    if (frame)
        return frame;
    if (position && !profile->codes.items[code].size)
        vm_frames_add_line(profile, code, position, position);
    frame = profile_add_frame(profile, code, position, false);
    map_set(&sites->vm_frames, key, frame);
    return frame;
}

static void add_frame(struct frame_sink *base, uint32_t function, uint32_t position)
{
    struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, base);
    vec_push(sink->rows, vm_frames_at(sink->profile, sink->sites, function, position));
}

static void add_unknown(struct frame_sink *base)
{
    struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, base);
    add_frame(base, profile_unknown_code(sink->profile, "[unknown]", MODULE_ANONYMOUS), 0);
}

void vm_frames_name(struct profile *profile, struct process_sites *sites,
                    const struct vm_frame *frame, uint64_t time, frame_rows *rows)
{
    const struct vm *vm = process_vm(sites->process, frame->tag);
    if (!vm || !vm->runtime->reader->symbolize)
        return;
    struct profile_sink sink = {{time, add_function, add_source_function, add_frame, add_unknown},
                                profile,
                                sites,
                                vm->runtime,
                                rows};
    vm->runtime->reader->symbolize(vm->state, frame, &sink.base);
}
