#include "runtimes/node/functions.h"

#include "base/clock.h"
#include "runtimes/node/v8_names.h"

#define SETTLING_TIME (200 * MILLISECOND)
// Given longer, even an old script has its functions compiled again, into the places of others.
#define LONGEST_DELAY (20 * MILLISECOND)

enum {
    WORD = sizeof(uint64_t),
    SHARED_DATA = 8,
    INTERPRETER_DATA_BYTECODE = 8,
    DEBUG_INFO_SCRIPT = 24,
    FEEDBACK_SHARED = 24,
    LONGEST_NAME = 1024,

    // A ScopeInfo has fields of which its flags say whether they are there.
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_FIRST_OPTIONAL = 32,
    SCOPE_TYPE = 15,
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    FEWEST_HASHED_LOCALS = 75,
};

void js_function_deinit(struct js_function *function)
{
    vec_deinit(&function->name);
}

static uint64_t scope_field(struct v8_heap *heap, const struct v8_object *scope, uint64_t offset)
{
    return offset + WORD <= scope->size ? object_word(scope, offset)
                                        : heap_read_word(heap, scope->pointer - 1 + offset);
}

// A name that is not a string is none. But one that cannot be read may have been moved.
static bool read_name(struct v8_heap *heap, uint64_t pointer, utf16_text *name)
{
    struct v8_object object;
    if (name->count || !is_heap_pointer(pointer) ||
        heap_read_string(heap, pointer, LONGEST_NAME, name))
        return true;
    if (heap_read_object(heap, pointer, &object) == TYPE_STRING)
        return object_string_length(&object) > LONGEST_NAME;
    return is_heap_pointer(object_word(&object, 0));
}

static bool read_scope(struct js_function *function, struct v8_heap *heap, uint64_t pointer)
{
    const struct v8_version *version = heap->version;
    struct v8_object scope;
    if (heap_read_object(heap, pointer, &scope) != TYPE_SCOPE)
        return false;
    uint32_t flags = object_u32(&scope, version->scope.flags);
    function->is_top_level = (flags & SCOPE_TYPE) != version->scope.function_type;
    if (function->is_top_level)
        return true;
    // The locals have their names, or a table of those, and then a word each.
    uint64_t locals = (uint32_t)object_integer(&scope, SCOPE_LOCAL_COUNT);
    uint64_t offset = SCOPE_FIRST_OPTIONAL +
                      (version->scope.starts_with_positions ? 2U * WORD : 0) +
                      ((locals < FEWEST_HASHED_LOCALS ? locals : 1) + locals) * WORD +
                      (flags & SCOPE_HAS_CLASS_VARIABLE ? WORD : 0);
    if (flags & SCOPE_HAS_NAME) {
        if (!read_name(heap, scope_field(heap, &scope, offset), &function->name))
            return false;
        offset += 2 * (uint64_t)WORD;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        if (!read_name(heap, scope_field(heap, &scope, offset), &function->name))
            return false;
        offset += WORD;
    }
    uint64_t start = scope_field(
        heap, &scope, version->scope.starts_with_positions ? SCOPE_FIRST_OPTIONAL : offset);
    function->position = (uint32_t)MAX(small_integer(start), 0);
    // Node compiles a CommonJS module as the body of a function.
    function->is_top_level = !function->position && !function->name.count;
    return !(uint32_t)start;
}

// A debugger puts an object of its own between the two.
static uint64_t script_of(struct v8_heap *heap, const struct v8_object *shared)
{
    struct v8_object holder;
    heap_read_object(heap, object_word(shared, heap->version->shared.script), &holder);
    return holder.type == TYPE_DEBUG_INFO ? object_word(&holder, DEBUG_INFO_SCRIPT)
                                          : holder.pointer;
}

bool js_function_read(struct js_function *function, struct scripts *scripts, uint64_t shared)
{
    struct v8_heap *heap = scripts->heap;
    struct v8_object object;
    function->name.count = function->position = 0;
    if (heap_read_object(heap, shared, &object) != TYPE_SHARED ||
        !read_scope(function, heap, object_word(&object, heap->version->shared.name)))
        return false;
    function->script = scripts_find(scripts, object_word(&object, heap->version->shared.script));
    if (!function->script)
        function->script = scripts_find(scripts, script_of(heap, &object));
    return function->script;
}

struct js_origin js_origin_of(const struct js_function *function)
{
    return (struct js_origin){function->script->id, function->script->found_at};
}

bool js_has_origin(struct scripts *scripts, const struct v8_object *shared, struct js_origin origin)
{
    return shared->type == TYPE_SHARED &&
           scripts_read_id(scripts, script_of(scripts->heap, shared)) == origin.script_id;
}

bool js_origin_is_settled(struct js_origin origin, uint64_t time)
{
    return time > origin.found_at + SETTLING_TIME && clock_now() < time + LONGEST_DELAY;
}

// The top level of a bundle belongs to none of its sources.
static struct source_place place_of_top_level(const struct script *script)
{
    const struct source_map *map = &script->map;
    bool has_one_source = map->sources.count == 1 && map->sources.items->url.count;
    return (struct source_place){
        buffer_span(has_one_source ? &map->sources.items->url : &script->path), 1, 1, NULL};
}

void js_function_append_name(const struct js_function *function, struct scripts *scripts,
                             const char *tier_mark, struct buffer *output)
{
    AUTO_BUFFER name = {0};
    script_append_name(function->script, scripts->heap, function->position, &function->name, &name);
    struct source_place place =
        function->is_top_level ? place_of_top_level(function->script)
                               : scripts_place_of(scripts, function->script, function->position);
    v8_append_function(output, tier_mark, buffer_span(&name), place.file, place.line, place.column);
}

uint64_t js_bytecode_of(struct v8_heap *heap, const struct v8_object *holder)
{
    // The longest way leads through a SharedFunctionInfo, a Code and an InterpreterData.
    struct v8_object object = *holder;
    for (int step = 0; step < 3 && object.type != TYPE_BYTECODE; step++) {
        size_t offset = object.type == TYPE_SHARED             ? SHARED_DATA
                        : object.type == TYPE_CODE             ? heap->version->code.details
                        : object.type == TYPE_INTERPRETER_DATA ? INTERPRETER_DATA_BYTECODE
                                                               : 0;
        if (!offset)
            return 0;
        heap_read_object(heap, object_word(&object, offset), &object);
    }
    return object.type == TYPE_BYTECODE ? object.pointer : 0;
}

bool js_guess_frame_owner(struct v8_heap *heap, const struct vm_frame *frame, int guess,
                          struct v8_object *shared)
{
    // The BPF walker has followed the closure already.
    uint64_t pointer = frame->values[0];
    struct v8_object feedback;
    if (guess == GUESS_BY_FEEDBACK)
        pointer = heap_read_object(heap, frame->spare, &feedback) == TYPE_FEEDBACK
                      ? object_word(&feedback, FEEDBACK_SHARED)
                      : 0;
    // A closure that was moved has lost only its first word, so its type is not asked for.
    if (guess == GUESS_BY_CLOSURE)
        pointer = is_heap_pointer(pointer)
                      ? heap_read_word(heap, pointer - 1 + heap->version->function_shared)
                      : 0;
    return heap_read_object(heap, pointer, shared) == TYPE_SHARED;
}

bool js_find_frame_owner(struct v8_heap *heap, const struct vm_frame *frame, uint64_t bytecode,
                         struct v8_object *shared)
{
    for (int guess = 0; guess < FRAME_OWNER_GUESSES && bytecode; guess++) {
        if (js_guess_frame_owner(heap, frame, guess, shared) &&
            js_bytecode_of(heap, shared) == bytecode)
            return true;
    }
    return false;
}

bool js_frame_shows_owner(struct v8_heap *heap, const struct vm_frame *frame, uint64_t shared)
{
    struct v8_object found;
    if (frame->values[0] == shared)
        return true;
    return js_guess_frame_owner(heap, frame, GUESS_BY_CLOSURE, &found) && found.pointer == shared &&
           js_guess_frame_owner(heap, frame, GUESS_BY_FEEDBACK, &found) && found.pointer == shared;
}
