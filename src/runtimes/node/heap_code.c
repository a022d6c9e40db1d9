#include "runtimes/node/heap_code.h"

#include "runtimes/node/resume_points.h"

enum {
    WORD = sizeof(uint64_t),
    HEADER_ALIGNMENT = 16,
    PAGE = 4096,
    FURTHEST_HEADER = 1 << 20,
    LARGEST_CODE = 64 << 20,
    KIND_BITS = 15,

    INSTRUCTIONS_CODE = 8,
    WRAPPED_OBJECT = 8,
    REGEXP_DATA = 24,
    LONGEST_REGEXP = 4096,
    INLINED_CALL_SIZE = 16,
    RECENT_CALLEES = 64,
};

void description_storage_deinit(struct description_storage *storage)
{
    buffer_deinit(&storage->name);
    buffer_deinit(&storage->bytes);
    buffer_deinit(&storage->eh_frame);
    interner_deinit(&storage->call_names);
    line_table_deinit(&storage->lines);
}

static enum heap_code_kind kind_of(const struct v8_heap *heap, uint32_t flags)
{
    int above_baseline = (int)(flags & KIND_BITS) - heap->layout->baseline_kind;
    if (above_baseline >= 0 && above_baseline <= KIND_TURBOFAN - KIND_BASELINE)
        return (enum heap_code_kind)(KIND_BASELINE + above_baseline);
    if ((flags & KIND_BITS) == heap->version->code.builtin_kind)
        return KIND_INTERPRETER;
    return (flags & KIND_BITS) == heap->version->code.builtin_kind + 1U ? KIND_REGEXP : KIND_STUB;
}

static void read_owner(struct v8_heap *heap, struct heap_code *code)
{
    const struct v8_version *version = heap->version;
    struct v8_object data;
    heap_read_object(heap, code->details, &data);
    code->owner = heap_read_element(heap, &data, version->deoptimization.shared);
    if (version->deoptimization.wraps_shared && is_heap_pointer(code->owner))
        code->owner = heap_read_word(heap, code->owner - 1 + WRAPPED_OBJECT);
    // The offset of the loop comes after the literals.
    code->takes_over_loop =
        code->owner &&
        small_integer(heap_read_element(heap, &data, version->deoptimization.literals + 1U)) >= 0;
}

static bool read_code(struct v8_heap *heap, uint64_t header, uint64_t second_word,
                      struct heap_code *code)
{
    const struct v8_version *version = heap->version;
    struct v8_object object;
    uint64_t start = header + v8_code_header_size(version);
    if (heap_read_object(heap, version->code.start ? second_word : header + 1, &object) !=
            TYPE_CODE ||
        (version->code.start && object_word(&object, version->code.start) != start))
        return false;
    *code = (struct heap_code){
        .start = start,
        .size = object_u32(&object, version->code.size),
        .kind = kind_of(heap, object_u32(&object, version->code.flags)),
        .object = object.pointer,
        .details = object_word(&object, version->code.details),
        .positions = object_word(&object, version->code.details + (size_t)WORD),
    };
    if (code->kind >= KIND_MAGLEV)
        read_owner(heap, code);
    return code->size <= LARGEST_CODE;
}

// The nearest header below an address is that of its code. This needs none of V8's own tables.
bool heap_code_find(struct v8_heap *heap, uint64_t address, struct heap_code *code)
{
    enum v8_type wanted = heap->version->code.start ? TYPE_INSTRUCTIONS : TYPE_CODE;
    AUTO_BUFFER page = {0};
    for (uint64_t end = address - address % HEADER_ALIGNMENT;
         end && address - end < FURTHEST_HEADER; end -= page.count) {
        size_t size = (end - 1) % PAGE + 1;
        if (!heap_read_bytes(heap, end - size, size, &page))
            return false;
        for (size_t offset = size; offset;) {
            offset -= HEADER_ALIGNMENT;
            struct cursor words = cursor_over(buffer_span(&page));
            cursor_seek(&words, offset);
            uint64_t map = cursor_u64(&words), second = cursor_u64(&words);
            if (is_heap_pointer(map) && is_heap_pointer(second) &&
                heap_type_of_map(heap, map) == wanted &&
                read_code(heap, end - size + offset, second, code))
                return address - code->start < code->size;
        }
    }
    return false;
}

// Whether this is the data of the expression, which has code for each width of character.
static bool take_regexp_data(struct v8_heap *heap, struct heap_code *code, uint64_t pointer)
{
    struct v8_object data;
    heap_read_object(heap, pointer, &data);
    for (size_t width = 0; width < 2; width++) {
        uint64_t own = object_word(&data, heap->version->regexp.codes + width * WORD);
        if (own == code->object ||
            (is_heap_pointer(own) &&
             heap_read_word(heap, own - 1 + WRAPPED_OBJECT) == code->object)) {
            code->owner = object_word(&data, heap->version->regexp.source);
            return true;
        }
    }
    return false;
}

static bool is_regexp_in_frame(struct v8_heap *heap, struct heap_code *code, uint64_t argument)
{
    return is_heap_pointer(argument) &&
           (take_regexp_data(heap, code, argument) ||
            take_regexp_data(heap, code, heap_read_word(heap, argument - 1 + REGEXP_DATA)));
}

// Optimised code that can never be deoptimised has no data, and so does not point to its function.
static bool is_code_of_closure(struct v8_heap *heap, const struct heap_code *code, uint64_t closure)
{
    const struct v8_version *version = heap->version;
    uint64_t field = heap_read_word(heap, closure - 1 + version->function_code);
    if (!version->dispatch_handle)
        return field == code->object;
    return (uint32_t)field &&
           (uint32_t)field ==
               (uint32_t)heap_read_word(heap, code->object - 1 + version->dispatch_handle);
}

bool heap_code_is_in_frame(struct v8_heap *heap, struct heap_code *code,
                           const struct vm_frame *frame)
{
    if (code->kind < KIND_BASELINE)
        return code->kind == KIND_REGEXP && is_regexp_in_frame(heap, code, frame->values[0]);
    if (code->owner && frame->values[0] == code->owner)
        return true;
    struct v8_object shared, details;
    if (code->kind != KIND_BASELINE) {
        if (!js_guess_frame_owner(heap, frame, GUESS_BY_CLOSURE, &shared))
            return false;
        if (!code->owner && is_code_of_closure(heap, code, frame->values[0]))
            code->owner = shared.pointer;
        return shared.pointer == code->owner;
    }
    heap_read_object(heap, code->details, &details);
    if (!js_find_frame_owner(heap, frame, js_bytecode_of(heap, &details), &shared))
        return false;
    code->owner = shared.pointer;
    return true;
}

// What a position's number of a call stands for. The first is the function itself.
struct call_target {
    const struct script *script; // NULL if the function could not be read
    uint32_t call;               // in the line table
    struct source_place site;    // where it is called
    uint64_t shared;
};

typedef VEC(struct call_target) call_targets;

// What lies in a function that could not be read counts for the place where that is called.
static struct source_place place_in(struct scripts *scripts, const struct call_target *target,
                                    uint32_t position)
{
    return target->script ? scripts_place_of(scripts, target->script, position) : target->site;
}

// Small functions are inlined many times over. The result is empty if it cannot be read.
static struct span name_callee(struct scripts *scripts, struct call_target *target,
                               const call_targets *earlier, struct description_storage *storage)
{
    for (size_t i = earlier->count; i-- > 1 && earlier->count - i <= RECENT_CALLEES;) {
        const struct call_target *known = &earlier->items[i];
        if (known->shared == target->shared && known->script) {
            target->script = known->script;
            return storage->lines.calls.items[known->call - 1].name;
        }
    }
    CLEANUP(js_function_deinit) struct js_function function = {0};
    if (!js_function_read(&function, scripts, target->shared))
        return span_of("");
    AUTO_BUFFER name = {0};
    js_function_append_name(&function, scripts, "", &name);
    target->script = function.script;
    return interner_get(&storage->call_names,
                        interner_add(&storage->call_names, buffer_span(&name)));
}

static void add_inlined_call(struct scripts *scripts, struct code_position_entry site,
                             uint64_t shared, call_targets *targets,
                             struct description_storage *storage)
{
    const struct call_target *caller = &targets->items[site.call < targets->count ? site.call : 0];
    struct call_target target = {NULL, caller->call, place_in(scripts, caller, site.position),
                                 shared};
    struct span name =
        site.call < targets->count ? name_callee(scripts, &target, targets, storage) : span_of("");
    if (target.script) {
        vec_push(&storage->lines.calls,
                 (struct inlined_call){name, target.site.file, target.site.line,
                                       .caller = caller->call});
        target.call = (uint32_t)storage->lines.calls.count;
    }
    vec_push(targets, target);
}

static void read_inlined_calls(struct v8_heap *heap, const struct heap_code *code,
                               inlined_functions *calls)
{
    const struct v8_version *version = heap->version;
    struct v8_object data, literals;
    AUTO_BUFFER bytes = {0};
    heap_read_object(heap, code->details, &data);
    heap_read_object(heap, heap_read_element(heap, &data, version->deoptimization.literals),
                     &literals);
    heap_read_byte_array(heap, heap_read_element(heap, &data, version->deoptimization.shared + 1U),
                         &bytes);
    struct cursor rest = cursor_over(buffer_span(&bytes));
    while (cursor_left(&rest) >= INLINED_CALL_SIZE && calls->count < UINT16_MAX) {
        struct cursor entry = cursor_split(&rest, INLINED_CALL_SIZE);
        struct inlined_function call = {.site = positions_unpack(cursor_u64(&entry))};
        uint32_t literal = cursor_u32(&entry);
        call.shared =
            literal == UINT32_MAX ? code->owner : heap_read_element(heap, &literals, literal);
        vec_push(calls, call);
    }
}

uint64_t heap_code_function_of_call(struct v8_heap *heap, const struct heap_code *code,
                                    uint32_t call)
{
    if (!call)
        return code->owner;
    inlined_functions calls = {0};
    read_inlined_calls(heap, code, &calls);
    uint64_t shared = call <= calls.count ? calls.items[call - 1].shared : 0;
    vec_deinit(&calls);
    return shared;
}

static void read_positions(struct v8_heap *heap, const struct heap_code *code,
                           position_table *table)
{
    const struct v8_version *version = heap->version;
    AUTO_BUFFER own = {0}, bytes = {0};
    heap_read_byte_array(heap, code->positions, &own);
    if (code->kind != KIND_BASELINE) {
        positions_decode(version, buffer_span(&own), (uint32_t)code->size, table);
        return;
    }
    struct v8_object bytecode;
    heap_read_object(heap, code->details, &bytecode);
    heap_read_object(heap, js_bytecode_of(heap, &bytecode), &bytecode);
    uint32_t size = MIN(object_length(&bytecode), LARGEST_CODE);
    heap_read_byte_array(heap, object_word(&bytecode, version->bytecode.positions), &bytes);
    positions_decode(version, buffer_span(&bytes), size, table);
    heap_read_bytes(heap, bytecode.pointer - 1 + version->bytecode.header_size, size, &bytes);
    positions_move_to_baseline(&heap->layout->tables, buffer_span(&bytes), buffer_span(&own),
                               table);
}

static bool is_same_line(const struct source_line *a, const struct source_line *b)
{
    return a->line == b->line && a->call == b->call && a->file.data == b->file.data;
}

// What has no line of its own, and lies between two parts of one line, is part of that too.
static void add_line(source_lines *lines, struct source_line line)
{
    const struct source_line *last = lines->count ? vec_last(lines) : NULL;
    if (lines->count > 1 && !last->line && last->call == line.call && is_same_line(last - 1, &line))
        lines->count--;
    else if (!last || !is_same_line(last, &line))
        vec_push(lines, line);
}

static void add_lines(struct scripts *scripts, const struct heap_code *code,
                      const struct js_function *function, struct description_storage *storage)
{
    call_targets targets = {0};
    vec_push(&targets, (struct call_target){.script = function->script});
    CLEANUP(position_table_deinit) position_table table = {0};
    inlined_functions calls = {0};
    struct v8_heap *heap = scripts->heap;
    read_positions(heap, code, &table);
    bool has_points = code->kind == KIND_MAGLEV && heap->version->has_resume_points;
    uint32_t size = (uint32_t)code->size;
    if (has_points && !table.count) {
        resume_points_make_table(heap, code->details, code->start, size, &table, &calls);
    } else if (code->kind != KIND_BASELINE) {
        read_inlined_calls(heap, code, &calls);
        if (has_points)
            resume_points_correct_calls(heap, code->details, code->start, size, &table, &calls);
    }
    vec_each (call, &calls)
        add_inlined_call(scripts, call->site, call->shared, &targets, storage);
    vec_deinit(&calls);
    if (table.count)
        vec_insert(&table, 0, (struct code_position_entry){0, function->position, 0});
    vec_each (entry, &table) {
        struct source_line line = {.address = code->start + entry->offset};
        if (entry->call < targets.count) {
            struct source_place place =
                place_in(scripts, &targets.items[entry->call], entry->position);
            line.line = place.line;
            line.file = place.file;
            line.call = targets.items[entry->call].call;
        }
        add_line(&storage->lines.lines, line);
    }
    vec_deinit(&targets);
}

static const char *tier_mark(const struct heap_code *code)
{
    if (code->kind == KIND_BASELINE)
        return "^";
    if (code->kind == KIND_MAGLEV)
        return code->takes_over_loop ? "o+" : "+";
    return code->takes_over_loop ? "o*" : "*";
}

bool heap_code_describe(struct scripts *scripts, struct heap_code *code,
                        struct description_storage *storage)
{
    if (code->kind == KIND_STUB) {
        buffer_format(&storage->name, "Builtin:GeneratedStub");
        return true;
    }
    if (code->kind == KIND_REGEXP) {
        AUTO_BUFFER source = {0};
        bool is_read = heap_read_utf8(scripts->heap, code->owner, LONGEST_REGEXP, &source);
        buffer_format(&storage->name, "RegExp:%s", is_read ? buffer_text(&source) : "(a long one)");
        struct v8_object string;
        return is_read || heap_read_object(scripts->heap, code->owner, &string) == TYPE_STRING;
    }
    CLEANUP(js_function_deinit) struct js_function function = {0};
    scripts_limit_size(scripts);
    if (!js_function_read(&function, scripts, code->owner))
        return false;
    code->origin = js_origin_of(&function);
    js_function_append_name(&function, scripts, tier_mark(code), &storage->name);
    add_lines(scripts, code, &function, storage);
    return true;
}
