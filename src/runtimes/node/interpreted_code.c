#include "runtimes/node/interpreted_code.h"

#include "base/clock.h"
#include "runtimes/node/frames.h"
#include "runtimes/node/functions.h"
#include "runtimes/node/positions.h"

// A worker thread's heap goes without a collection, and another may take its place.
#define AGREEMENT_LIFETIME (100 * MILLISECOND)

struct known_bytecode {
    uint64_t shared, scope; // pointers
    struct js_origin origin;
    uint64_t owner, spare; // of the last frame that agreed with it
    uint64_t found_at, checked_at;
    uint64_t ran_at; // which shows that it was alive then, as reading it cannot
    uint32_t size, function;
};

void interpreted_code_clear(struct interpreted_code *code)
{
    map_each (slot, &code->by_bytecode)
        free(slot->pointer);
    map_deinit(&code->by_bytecode);
}

static uint32_t add_function(struct scripts *scripts, uint64_t shared,
                             const struct v8_object *bytecode, struct frame_sink *sink,
                             struct js_origin *origin)
{
    struct v8_heap *heap = scripts->heap;
    CLEANUP(js_function_deinit) struct js_function function = {0};
    scripts_limit_size(scripts);
    if (!js_function_read(&function, scripts, shared))
        return 0;
    *origin = js_origin_of(&function);
    AUTO_BUFFER name = {0}, bytes = {0};
    js_function_append_name(&function, scripts, "~", &name);
    CLEANUP(position_table_deinit) position_table table = {0};
    heap_read_byte_array(heap, object_word(bytecode, heap->version->bytecode.positions), &bytes);
    positions_decode(heap->version, buffer_span(&bytes), object_length(bytecode), &table);
    // Node's own functions may have been compiled without a table.
    if (!table.count || table.items->offset)
        vec_insert(&table, 0, (struct code_position_entry){0, function.position, 0});
    position_lines lines = {0};
    vec_each (entry, &table) {
        struct source_place place = scripts_place_of(scripts, function.script, entry->position);
        if (!lines.count || vec_last(&lines)->line != place.line ||
            vec_last(&lines)->file.data != place.file.data)
            vec_push(&lines, (struct position_line){entry->offset, place.line, place.file});
    }
    uint32_t handle = sink->add_function(sink, &(struct vm_function){
                                                   .name = buffer_span(&name),
                                                   .file = buffer_span(&function.script->path),
                                                   .tier = span_of("ignition"),
                                                   .size = object_length(bytecode),
                                                   .lines = &lines,
                                               });
    vec_deinit(&lines);
    return handle;
}

static bool is_same_function(struct scripts *scripts, const struct known_bytecode *known,
                             const struct v8_object *shared)
{
    return known->shared == shared->pointer &&
           known->scope == object_word(shared, scripts->heap->version->shared.name) &&
           js_has_origin(scripts, shared, known->origin);
}

// Replaces `*known` with what the frame's two pointers lead to now. False if they do not agree.
static bool learn(struct interpreted_code *code, const struct vm_frame *frame,
                  struct known_bytecode *known, struct frame_sink *sink)
{
    struct v8_heap *heap = code->scripts->heap;
    uint64_t pointer = frame->values[FRAME_BYTECODE], now = clock_now();
    struct v8_object shared, bytecode;
    if (heap_read_object(heap, pointer, &bytecode) != TYPE_BYTECODE ||
        !js_find_frame_owner(heap, frame, pointer, &shared))
        return false;
    collections_watch(code->collections, shared.pointer);
    struct known_bytecode found = *known;
    if (!is_same_function(code->scripts, known, &shared)) {
        found = (struct known_bytecode){
            .shared = shared.pointer,
            .scope = object_word(&shared, heap->version->shared.name),
            .size = object_length(&bytecode),
        };
        found.function =
            add_function(code->scripts, shared.pointer, &bytecode, sink, &found.origin);
        found.found_at = clock_now(); // since a collection may have come while it was read
    }
    if (!found.function)
        return false;
    found.checked_at = now;
    bool has_rival =
        known->function != found.function && known->owner == frame->values[FRAME_OWNER];
    if (!collections_came_between(code->collections, sink->time, clock_now()) ||
        (!has_rival && js_origin_is_settled(found.origin, sink->time) &&
         js_frame_shows_owner(heap, frame, shared.pointer)))
        found.found_at = MIN(found.found_at, sink->time);
    *known = found;
    return true;
}

static bool was_running(struct interpreted_code *code, const struct vm_frame *frame,
                        struct known_bytecode *known, struct frame_sink *sink)
{
    uint64_t time = sink->time;
    if (known->function && time > known->checked_at &&
        collections_were_calm(code->collections, MIN(known->ran_at, known->checked_at), time))
        known->checked_at = time;
    bool is_recent = time < known->checked_at + AGREEMENT_LIFETIME;
    // A dead function still points to its bytecode's place, so only its own frames can count on it.
    bool is_as_before = known->owner == frame->values[FRAME_OWNER] && known->spare == frame->spare;
    // The saved offset is a small integer, unless the frame is still being built.
    bool is_unchanged = known->function && time >= known->found_at &&
                        !(uint32_t)frame->values[FRAME_SAVED_OFFSET] &&
                        ((is_as_before && time <= known->checked_at) ||
                         !collections_came_between(code->collections, known->ran_at, time));
    if (is_unchanged && is_recent)
        return true;
    if (learn(code, frame, known, sink))
        return time >= known->found_at;
    // Its closure has gone, or its process. Or it has just been moved, and nothing is in its place.
    return is_unchanged || (is_recent && is_as_before && js_origin_is_settled(known->origin, time));
}

// The register is ahead of the saved offset, unless the handler has put it to another use. Both
// count from the pointer to the bytecode.
static uint32_t find_offset(const struct v8_version *version, const struct vm_frame *frame,
                            uint32_t size)
{
    uint64_t first = version->bytecode.header_size - 1U;
    uint64_t live = frame->values[FRAME_OFFSET] - first;
    uint64_t saved = (uint64_t)small_integer(frame->values[FRAME_SAVED_OFFSET]) - first;
    return (uint32_t)(live < size ? live : saved < size ? saved : 0);
}

bool interpreted_code_symbolize(struct interpreted_code *code, const struct vm_frame *frame,
                                struct frame_sink *sink)
{
    struct v8_heap *heap = code->scripts->heap;
    uint64_t bytecode = frame->values[FRAME_BYTECODE], owner = frame->values[FRAME_OWNER];
    if (!is_heap_pointer(bytecode) || !is_heap_pointer(owner))
        return false;
    struct known_bytecode fresh = {0}, *known = map_get_pointer(&code->by_bytecode, bytecode);
    bool has_run = was_running(code, frame, known ? known : &fresh, sink);
    if (fresh.function)
        map_set_pointer(&code->by_bytecode, bytecode, known = memory_copy(&fresh, sizeof fresh));
    if (!has_run || !known)
        return false;
    known->owner = owner;
    known->spare = frame->spare;
    known->ran_at = MAX(known->ran_at, sink->time);
    sink->add_frame(sink, known->function, find_offset(heap->version, frame, known->size));
    return true;
}
