#include "runtimes/hotspot/scopes.h"

#include "base/clock.h"

// A class may be unloaded, and another put in the very same place.
#define METHOD_LIFETIME SECOND

enum {
    WORD = sizeof(uint64_t),
    HEADER_SIZE = 512,
    POSITION_SIZE = 16,
    USUAL_METADATA_SIZE = 512,
    LARGEST_TABLE = 16 << 20,
    DEEPEST_INLINING = 256,
};

struct scope {
    uint32_t caller;                  // the offset of its scope, or 0
    const struct java_method *method; // NULL if it cannot be read
    uint32_t line;
    bool has_variables; // as only those of a safepoint have
};

struct decoder {
    struct scope_reader *reader;
    struct hotspot *vm;
    const struct scope_tables *tables;
    struct line_table *table;
    struct map methods_by_number, calls_by_place;
    struct buffer metadata; // its start
    struct scope last_callee;
    uint32_t last_call;
};

static void forget_methods(struct scope_reader *reader)
{
    map_each (slot, &reader->methods) {
        java_method_deinit(slot->pointer);
        free(slot->pointer);
    }
    map_deinit(&reader->methods);
}

void scope_reader_deinit(struct scope_reader *reader)
{
    forget_methods(reader);
    buffer_deinit(&reader->positions);
    buffer_deinit(&reader->scopes);
}

static uint64_t read_metadata(struct decoder *decoder, uint64_t index)
{
    struct hotspot *vm = decoder->vm;
    if (!decoder->metadata.count)
        vm->access->read(vm->access, decoder->tables->metadata, USUAL_METADATA_SIZE,
                         &decoder->metadata);
    struct cursor table = cursor_over(buffer_span(&decoder->metadata));
    cursor_seek(&table, index * WORD);
    return cursor_left(&table) >= WORD
               ? cursor_u64(&table)
               : hotspot_read_at(vm, decoder->tables->metadata + index * WORD, WORD);
}

static const struct java_method *find_method(struct decoder *decoder, uint32_t number)
{
    struct java_method *method = map_get_pointer(&decoder->methods_by_number, number);
    if (!method) {
        uint64_t address = read_metadata(decoder, number - UINT64_C(1));
        if (!(method = map_get_pointer(&decoder->reader->methods, address))) {
            method = memory_zeroed(1, sizeof *method);
            map_set_pointer(&decoder->reader->methods, address, method);
            if (java_method_read(method, decoder->vm, address) && method->file.count)
                java_method_read_lines(method, decoder->vm);
        }
        map_set_pointer(&decoder->methods_by_number, number, method);
    }
    return method->name.count ? method : NULL;
}

// The index is stored one too high, since a method's entry has -1.
static struct scope read_scope(struct decoder *decoder, uint32_t offset)
{
    struct cursor stream = cursor_over(decoder->tables->scopes);
    cursor_seek(&stream, offset);
    uint32_t version = hotspot_version(decoder->vm);
    struct scope scope = {.caller = hotspot_take_compressed(&stream, version)};
    uint32_t number = hotspot_take_compressed(&stream, version);
    uint32_t index = hotspot_take_compressed(&stream, version);
    scope.has_variables = hotspot_take_compressed(&stream, version);
    // A caller's scope is written first.
    if (stream.failed || scope.caller >= offset || !(scope.method = find_method(decoder, number)))
        return (struct scope){0};
    size_t count = vec_count_up_to(&scope.method->lines, position, index - (index > 0));
    scope.line = count ? scope.method->lines.items[count - 1].line : 0;
    return scope;
}

// Numbers the call in which `callee` runs. False if some scope around it cannot be read.
static bool find_call(struct decoder *decoder, struct scope callee, int depth, uint32_t *number)
{
    *number = 0;
    if (!callee.caller)
        return true;
    // Neighbouring positions are nearly always in one call.
    if (callee.caller == decoder->last_callee.caller &&
        callee.method == decoder->last_callee.method) {
        *number = decoder->last_call;
        return true;
    }
    struct scope caller = read_scope(decoder, callee.caller);
    struct inlined_call call = {.name = buffer_span(&callee.method->name), .line = caller.line};
    if (!caller.method || depth == DEEPEST_INLINING ||
        !find_call(decoder, caller, depth + 1, &call.caller))
        return false;
    const uint64_t place[] = {(uintptr_t)callee.method, call.line, call.caller};
    uint64_t key = hash_bytes((struct span){(const char *)place, sizeof place});
    if (!(*number = (uint32_t)map_get(&decoder->calls_by_place, key))) {
        call.file = buffer_span(&caller.method->file);
        call.definition.file = buffer_span(&callee.method->file);
        vec_push(&decoder->table->calls, call);
        map_set(&decoder->calls_by_place, key, *number = (uint32_t)decoder->table->calls.count);
    }
    decoder->last_callee = callee;
    decoder->last_call = *number;
    return true;
}

static void add_line(struct line_table *table, struct source_line entry)
{
    const struct source_line *last = table->lines.count ? vec_last(&table->lines) : NULL;
    if (!last || last->line != entry.line || last->call != entry.call)
        vec_push(&table->lines, entry);
}

// A position is the end of the code that it describes.
void scope_reader_decode(struct scope_reader *reader, struct hotspot *vm,
                         const struct scope_tables *tables, struct line_table *table)
{
    struct decoder decoder = {reader, vm, tables, .table = table};
    uint32_t start = 0;
    bool has_only_safepoints = true;
    for (struct cursor rest = cursor_over(tables->positions);
         cursor_left(&rest) >= POSITION_SIZE;) {
        struct cursor position = cursor_split(&rest, POSITION_SIZE);
        uint32_t end = cursor_u32(&position), offset = cursor_u32(&position);
        if (!offset || end <= start || end > INT32_MAX)
            continue;
        struct scope scope = read_scope(&decoder, offset);
        struct source_line entry = {.address = tables->code_start + start};
        if (scope.method && find_call(&decoder, scope, 0, &entry.call)) {
            entry.line = scope.line;
            entry.file = buffer_span(&scope.method->file);
        }
        add_line(table, entry);
        has_only_safepoints &= scope.has_variables;
        start = end;
    }
    if (start)
        add_line(table, (struct source_line){.address = tables->code_start + start});
    table->is_coarse = has_only_safepoints;
    map_deinit(&decoder.methods_by_number);
    map_deinit(&decoder.calls_by_place);
    buffer_deinit(&decoder.metadata);
}

static struct span read_table(struct hotspot *vm, uint64_t start, uint64_t end,
                              struct buffer *bytes)
{
    bytes->count = 0;
    if (start < end && end - start <= LARGEST_TABLE)
        vm->access->read(vm->access, start, end - start, bytes);
    return buffer_span(bytes);
}

// The tables follow the code, up to JDK 22. Then they move out of the code cache, the metadata
// last.
static bool find_tables(struct scope_reader *reader, struct hotspot *vm,
                        const struct code_blob *blob, struct scope_tables *tables)
{
    AUTO_BUFFER header = {0};
    vm->access->read(vm->access, blob->header, MIN(blob->start - blob->header, HEADER_SIZE),
                     &header);
    struct cursor object = cursor_over(buffer_span(&header));
    bool has_moved = hotspot_has(vm, VM_NMETHOD_IMMUTABLE);
    uint64_t base =
        has_moved ? hotspot_take(vm, &object, VM_NMETHOD_IMMUTABLE, WORD) : blob->header;
    uint64_t positions = base + hotspot_take(vm, &object, VM_NMETHOD_POSITIONS, sizeof(uint32_t));
    uint64_t scopes = hotspot_has(vm, VM_NMETHOD_SCOPES_START)
                          ? hotspot_take(vm, &object, VM_NMETHOD_SCOPES_START, WORD)
                          : base + hotspot_take(vm, &object, VM_NMETHOD_SCOPES, sizeof(uint32_t));
    uint64_t end =
        base + hotspot_take(vm, &object,
                            has_moved ? VM_NMETHOD_IMMUTABLE_SIZE : VM_NMETHOD_DEPENDENCIES,
                            sizeof(uint32_t));
    if (hotspot_has(vm, VM_BLOB_MUTABLE))
        tables->metadata = hotspot_take(vm, &object, VM_BLOB_MUTABLE, WORD) +
                           hotspot_take(vm, &object, VM_BLOB_RELOCATIONS_SIZE, sizeof(uint32_t));
    else if (has_moved)
        tables->metadata = blob->start + blob->size +
                           hotspot_take(vm, &object, VM_NMETHOD_METADATA, sizeof(uint16_t));
    else
        tables->metadata = base + hotspot_take(vm, &object, VM_NMETHOD_METADATA, sizeof(uint32_t));
    if (object.failed)
        return false;
    tables->positions = read_table(vm, positions, has_moved ? scopes : end, &reader->positions);
    tables->scopes = read_table(vm, scopes, has_moved ? end : positions, &reader->scopes);
    return true;
}

void scope_reader_read(struct scope_reader *reader, struct hotspot *vm,
                       const struct code_blob *blob, struct line_table *table)
{
    if (clock_now() > reader->methods_read_at + METHOD_LIFETIME) {
        forget_methods(reader);
        reader->methods_read_at = clock_now();
    }
    struct scope_tables tables = {.code_start = blob->start};
    if (find_tables(reader, vm, blob, &tables))
        scope_reader_decode(reader, vm, &tables, table);
}
