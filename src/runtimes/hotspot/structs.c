#include "runtimes/hotspot/structs.h"

enum { LONGEST_TEXT = 255, MOST_ENTRIES = 8192, PAGE = 4096 };

const char *const hotspot_export_names[VM_EXPORT_COUNT] = {
    [VM_STRUCTS] = "gHotSpotVMStructs",
    [VM_STRUCT_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [VM_STRUCT_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
    [VM_STRUCT_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [VM_STRUCT_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [VM_STRUCT_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [VM_STRUCT_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [VM_TYPES] = "gHotSpotVMTypes",
    [VM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [VM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [VM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

// A name of NULL stands for the type's size. Where a field has moved, each place is listed.
static const struct {
    enum hotspot_field field;
    const char *type, *name;
} wanted[] = {
    {VM_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {VM_FLAGS, "JVMFlag", "flags"},
    {VM_FLAG_COUNT, "JVMFlag", "numFlags"},
    {VM_FLAG_SIZE, "JVMFlag", NULL},
    {VM_FLAG_NAME, "JVMFlag", "_name"},
    {VM_FLAG_ADDRESS, "JVMFlag", "_addr"},
    {VM_HEAPS, "CodeCache", "_heaps"},
    {VM_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {VM_ARRAY_LENGTH, "GenericGrowableArray", "_len"},
    {VM_ARRAY_DATA, "GrowableArray<int>", "_data"},
    {VM_HEAP_MEMORY, "CodeHeap", "_memory"},
    {VM_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {VM_HEAP_SEGMENT_BITS, "CodeHeap", "_log2_segment_size"},
    {VM_SPACE_START, "VirtualSpace", "_low"},
    {VM_SPACE_END, "VirtualSpace", "_high_boundary"},
    {VM_BLOCK_SIZE, "HeapBlock", NULL},
    {VM_BLOCK_IS_USED, "HeapBlock::Header", "_used"},
    {VM_BLOB_NAME, "CodeBlob", "_name"},
    {VM_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
    {VM_BLOB_CODE_END_OFFSET, "CodeBlob", "_data_offset"},
    {VM_BLOB_CODE_START, "CodeBlob", "_code_begin"},
    {VM_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset"},
    {VM_NMETHOD_METHOD, "nmethod", "_method"},
    {VM_NMETHOD_METHOD, "CompiledMethod", "_method"},
    {VM_NMETHOD_ID, "nmethod", "_compile_id"},
    {VM_NMETHOD_LEVEL, "nmethod", "_comp_level"},
    {VM_NMETHOD_ENTRY_BCI, "nmethod", "_entry_bci"},
    {VM_INTERPRETER, "AbstractInterpreter", "_code"},
    {VM_QUEUE_BUFFER, "StubQueue", "_stub_buffer"},
    {VM_QUEUE_END, "StubQueue", "_queue_end"},
    {VM_CODELET_SIZE, "InterpreterCodelet", "_size"},
    {VM_CODELET_DESCRIPTION, "InterpreterCodelet", "_description"},
    {VM_METHOD_CONSTANT_PART, "Method", "_constMethod"},
    {VM_CONSTANT_PART_SIZE, "ConstMethod", NULL},
    {VM_CONSTANT_PART_POOL, "ConstMethod", "_constants"},
    {VM_CONSTANT_PART_FLAGS, "ConstMethod", "_flags"},
    {VM_CONSTANT_PART_FLAGS, "ConstMethod", "_flags._flags"},
    {VM_CONSTANT_PART_CODE_SIZE, "ConstMethod", "_code_size"},
    {VM_CONSTANT_PART_NAME, "ConstMethod", "_name_index"},
    {VM_CONSTANT_PART_SIGNATURE, "ConstMethod", "_signature_index"},
    {VM_POOL_SIZE, "ConstantPool", NULL},
    {VM_POOL_CLASS, "ConstantPool", "_pool_holder"},
    {VM_POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index"},
    {VM_CLASS_NAME, "Klass", "_name"},
    {VM_SYMBOL_LENGTH, "Symbol", "_length"},
    {VM_SYMBOL_TEXT, "Symbol", "_body"},
};

static uint64_t take_at(struct cursor *object, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    cursor_seek(object, offset);
    struct span bytes = cursor_bytes(object, size);
    memcpy(&value, bytes.data, bytes.size);
    return value;
}

uint64_t hotspot_read_at(struct hotspot *vm, uint64_t address, size_t size)
{
    vm->access->read(vm->access, address, size, &vm->scratch);
    struct cursor cursor = cursor_over(buffer_span(&vm->scratch));
    return take_at(&cursor, 0, size);
}

uint64_t hotspot_read(struct hotspot *vm, uint64_t object, enum hotspot_field field, size_t size)
{
    return hotspot_read_at(vm, object + vm->fields[field], size);
}

uint64_t hotspot_take(const struct hotspot *vm, struct cursor *object, enum hotspot_field field,
                      size_t size)
{
    return take_at(object, vm->fields[field], size);
}

bool hotspot_read_text(struct hotspot *vm, uint64_t address, struct buffer *text)
{
    // The next page is touched only if the text goes on into it.
    size_t size = MIN(LONGEST_TEXT, PAGE - address % PAGE);
    if (!address || !vm->access->read(vm->access, address, size, text))
        return false;
    if (!memchr(text->items, 0, text->count))
        vm->access->read(vm->access, address, LONGEST_TEXT, text);
    text->count = strnlen(text->items, text->count);
    return true;
}

static uint64_t read_export(struct hotspot *vm, enum hotspot_export which)
{
    uint64_t address = vm->access->find(vm->access, hotspot_export_names[which]);
    return address ? hotspot_read_at(vm, address, sizeof(uint64_t)) : 0;
}

// Where the entries of one table keep their parts. The table of types has no field names.
struct table_layout {
    uint64_t start, stride;
    uint64_t type, name, is_static, value, address;
    bool has_names;
};

static void take_entry(struct hotspot *vm, const struct table_layout *layout, struct cursor entry,
                       struct span type)
{
    AUTO_BUFFER name = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++) {
        if (!span_is(type, wanted[i].type) || layout->has_names != (wanted[i].name != NULL))
            continue;
        if (layout->has_names && !name.count)
            hotspot_read_text(vm, take_at(&entry, layout->name, sizeof(uint64_t)), &name);
        if (layout->has_names && !span_is(buffer_span(&name), wanted[i].name))
            continue;
        bool is_static = layout->has_names && take_at(&entry, layout->is_static, sizeof(uint32_t));
        vm->fields[wanted[i].field] =
            take_at(&entry, is_static ? layout->address : layout->value, sizeof(uint64_t));
    }
}

// An entry that cannot be read is passed over, so a replay case needs only those that are wanted.
static void read_table(struct hotspot *vm, const struct table_layout *layout)
{
    AUTO_BUFFER bytes = {0};
    AUTO_BUFFER type = {0};
    uint64_t type_address = 0;
    for (size_t i = 0; layout->start && layout->stride <= PAGE && i < MOST_ENTRIES; i++) {
        if (!vm->access->read(vm->access, layout->start + i * layout->stride, layout->stride,
                              &bytes))
            continue;
        struct cursor entry = cursor_over(buffer_span(&bytes));
        uint64_t address = take_at(&entry, layout->type, sizeof(uint64_t));
        if (!address)
            return;
        if (address != type_address && !hotspot_read_text(vm, address, &type))
            type.count = 0;
        type_address = address;
        take_entry(vm, layout, entry, buffer_span(&type));
    }
}

bool hotspot_init(struct hotspot *vm, struct hotspot_access *access)
{
    *vm = (struct hotspot){.access = access};
    for (size_t i = 0; i < VM_FIELD_COUNT; i++)
        vm->fields[i] = VM_ABSENT;
    read_table(vm, &(struct table_layout){
                       .start = read_export(vm, VM_STRUCTS),
                       .stride = read_export(vm, VM_STRUCT_STRIDE),
                       .type = read_export(vm, VM_STRUCT_TYPE),
                       .name = read_export(vm, VM_STRUCT_NAME),
                       .is_static = read_export(vm, VM_STRUCT_IS_STATIC),
                       .value = read_export(vm, VM_STRUCT_OFFSET),
                       .address = read_export(vm, VM_STRUCT_ADDRESS),
                       .has_names = true,
                   });
    read_table(vm, &(struct table_layout){
                       .start = read_export(vm, VM_TYPES),
                       .stride = read_export(vm, VM_TYPE_STRIDE),
                       .type = read_export(vm, VM_TYPE_NAME),
                       .value = read_export(vm, VM_TYPE_SIZE),
                   });
    for (size_t i = 0; i < VM_FIRST_OPTIONAL; i++) {
        if (vm->fields[i] == VM_ABSENT)
            return false;
    }
    return vm->fields[VM_BLOB_CODE_START] != VM_ABSENT ||
           vm->fields[VM_BLOB_CODE_OFFSET] != VM_ABSENT;
}

void hotspot_deinit(struct hotspot *vm)
{
    buffer_deinit(&vm->scratch);
}

bool hotspot_read_flag(struct hotspot *vm, const char *name, bool *value)
{
    uint64_t flag = hotspot_read(vm, 0, VM_FLAGS, sizeof(uint64_t));
    uint64_t count = hotspot_read(vm, 0, VM_FLAG_COUNT, sizeof(uint64_t));
    AUTO_BUFFER text = {0};
    for (uint64_t i = 0; i < MIN(count, MOST_ENTRIES); i++, flag += vm->fields[VM_FLAG_SIZE]) {
        if (hotspot_read_text(vm, hotspot_read(vm, flag, VM_FLAG_NAME, sizeof(uint64_t)), &text) &&
            span_is(buffer_span(&text), name)) {
            *value =
                hotspot_read_at(vm, hotspot_read(vm, flag, VM_FLAG_ADDRESS, sizeof(uint64_t)), 1);
            return vm->scratch.count;
        }
    }
    return false;
}
