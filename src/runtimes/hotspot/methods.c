#include "runtimes/hotspot/methods.h"

#include "runtimes/hotspot/names.h"

enum { WORD = sizeof(uint64_t), HAS_LINE_TABLE = 1, LONG_PAIR = 0xff, USUAL_SYMBOL_SIZE = 128 };

static bool read_symbol(struct hotspot *vm, uint64_t symbol, struct buffer *text)
{
    text->count = 0;
    if (!symbol || !vm->access->read(vm->access, symbol, USUAL_SYMBOL_SIZE, &vm->scratch))
        return false;
    struct cursor object = cursor_over(buffer_span(&vm->scratch));
    uint64_t size = hotspot_take(vm, &object, VM_SYMBOL_LENGTH, sizeof(uint16_t));
    cursor_seek(&object, vm->fields[VM_SYMBOL_TEXT]);
    if (size <= cursor_left(&object))
        buffer_append(text, cursor_bytes(&object, size).data, size);
    else
        vm->access->read(vm->access, symbol + vm->fields[VM_SYMBOL_TEXT], size, text);
    // Class files spell even U+0000 without a zero byte.
    return size && text->count == size && !memchr(text->items, 0, size);
}

static bool read_constant(struct hotspot *vm, uint64_t pool, uint64_t index, struct buffer *text)
{
    uint64_t slot = pool + vm->fields[VM_POOL_SIZE] + index * WORD;
    return read_symbol(vm, index ? hotspot_read_at(vm, slot, WORD) : 0, text);
}

bool java_method_read(struct java_method *method, struct hotspot *vm, uint64_t address)
{
    method->constant_part = hotspot_read(vm, address, VM_METHOD_CONSTANT_PART, WORD);
    method->bytecodes = method->constant_part + vm->fields[VM_CONSTANT_PART_SIZE];
    method->name.count = method->file.count = method->lines.count = 0;
    if (!method->constant_part ||
        !vm->access->read(vm->access, method->constant_part, 64, &vm->scratch))
        return false;
    struct cursor part = cursor_over(buffer_span(&vm->scratch));
    uint64_t pool = hotspot_take(vm, &part, VM_CONSTANT_PART_POOL, WORD);
    uint64_t name_index = hotspot_take(vm, &part, VM_CONSTANT_PART_NAME, sizeof(uint16_t));
    uint64_t type_index = hotspot_take(vm, &part, VM_CONSTANT_PART_SIGNATURE, sizeof(uint16_t));
    method->bytecode_count =
        (uint32_t)hotspot_take(vm, &part, VM_CONSTANT_PART_CODE_SIZE, sizeof(uint16_t));
    method->has_lines = hotspot_take(vm, &part, VM_CONSTANT_PART_FLAGS, 1) & HAS_LINE_TABLE;

    AUTO_BUFFER class_name = {0};
    AUTO_BUFFER name = {0};
    AUTO_BUFFER descriptor = {0};
    uint64_t class = hotspot_read(vm, pool, VM_POOL_CLASS, WORD);
    if (!read_constant(vm, pool, type_index, &descriptor) || descriptor.items[0] != '(' ||
        !read_constant(vm, pool, name_index, &name) ||
        !read_symbol(vm, hotspot_read(vm, class, VM_CLASS_NAME, WORD), &class_name))
        return false;
    java_append_method(&method->name, buffer_span(&class_name), buffer_span(&name),
                       buffer_span(&descriptor));
    uint64_t file_index = hotspot_has(vm, VM_POOL_SOURCE_FILE)
                              ? hotspot_read(vm, pool, VM_POOL_SOURCE_FILE, sizeof(uint16_t))
                              : hotspot_read(vm, class, VM_CLASS_SOURCE_FILE, sizeof(uint16_t));
    if (read_constant(vm, pool, file_index, &name))
        java_append_source_path(&method->file, buffer_span(&class_name), buffer_span(&name));
    return true;
}

// The sign is in the lowest bit.
static uint32_t read_difference(struct cursor *table, uint32_t version)
{
    uint32_t number = hotspot_take_compressed(table, version);
    return number >> 1 ^ -(number & 1);
}

static int by_position(const void *left, const void *right)
{
    const struct position_line *a = left, *b = right;
    return a->position != b->position ? COMPARE(a->position, b->position)
                                      : COMPARE(a->line, b->line);
}

void java_method_decode_lines(struct java_method *method, struct span bytes, uint32_t version)
{
    struct cursor table = cursor_over(bytes);
    struct position_line entry = {0};
    for (uint8_t pair; (pair = cursor_u8(&table));) {
        entry.position += pair == LONG_PAIR ? read_difference(&table, version) : pair >> 3;
        entry.line += pair == LONG_PAIR ? read_difference(&table, version) : pair & 7;
        if (!table.failed && entry.position < method->bytecode_count)
            vec_push(&method->lines, entry);
    }
    vec_sort(&method->lines, by_position);
}

void java_method_read_lines(struct java_method *method, struct hotspot *vm)
{
    if (!method->has_lines)
        return;
    uint32_t version = hotspot_version(vm);
    // The table follows the bytecodes and ends itself. An entry takes at most 7 bytes.
    vm->access->read(vm->access, method->bytecodes + method->bytecode_count,
                     7 * method->bytecode_count + 16, &vm->scratch);
    java_method_decode_lines(method, buffer_span(&vm->scratch), version);
}

void java_method_deinit(struct java_method *method)
{
    buffer_deinit(&method->name);
    buffer_deinit(&method->file);
    vec_deinit(&method->lines);
}
