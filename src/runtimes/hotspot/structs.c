#include "runtimes/hotspot/structs.h"

#include "base/interner.h"

enum { LONGEST_TEXT = 255, MOST_ENTRIES = 8192, PAGE = 4096, FLAG_ORIGIN_MASK = 15 };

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
    {VM_FLAG_ORIGIN, "JVMFlag", "_flags"},
    {VM_FLAGS, "Flag", "flags"},
    {VM_FLAG_COUNT, "Flag", "numFlags"},
    {VM_FLAG_SIZE, "Flag", NULL},
    {VM_FLAG_NAME, "Flag", "_name"},
    {VM_FLAG_ADDRESS, "Flag", "_addr"},
    {VM_FLAG_ORIGIN, "Flag", "_flags"},
    {VM_HEAPS, "CodeCache", "_heaps"},
    {VM_ONLY_HEAP, "CodeCache", "_heap"},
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
    {VM_NMETHOD_POSITIONS, "nmethod", "_scopes_pcs_offset"},
    {VM_NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset"},
    {VM_NMETHOD_SCOPES, "nmethod", "_scopes_data_offset"},
    {VM_NMETHOD_SCOPES_START, "CompiledMethod", "_scopes_data_begin"},
    {VM_NMETHOD_METADATA, "nmethod", "_metadata_offset"},
    {VM_NMETHOD_IMMUTABLE, "nmethod", "_immutable_data"},
    {VM_NMETHOD_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size"},
    {VM_BLOB_MUTABLE, "CodeBlob", "_mutable_data"},
    {VM_BLOB_RELOCATIONS_SIZE, "CodeBlob", "_relocation_size"},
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
    {VM_CLASS_SOURCE_FILE, "InstanceKlass", "_source_file_name_index"},
    {VM_CLASS_NAME, "Klass", "_name"},
    {VM_SYMBOL_LENGTH, "Symbol", "_length"},
    {VM_SYMBOL_TEXT, "Symbol", "_body"},
    {VM_FIRST_THREAD, "Threads", "_thread_list"},
    {VM_THREAD_NEXT, "JavaThread", "_next"},
    {VM_THREAD_LIST, "ThreadsSMRSupport", "_java_thread_list"},
    {VM_LIST_LENGTH, "ThreadsList", "_length"},
    {VM_LIST_THREADS, "ThreadsList", "_threads"},
    {VM_THREAD_OBJECT, "JavaThread", "_threadObj"},
    {VM_THREAD_SYSTEM_PART, "JavaThread", "_osthread"},
    {VM_THREAD_SYSTEM_PART, "Thread", "_osthread"},
    {VM_SYSTEM_THREAD_ID, "OSThread", "_thread_id"},
    {VM_REFERENCE_BASE, "Universe", "_narrow_oop._base"},
    {VM_REFERENCE_BASE, "CompressedOops", "_narrow_oop._base"},
    {VM_REFERENCE_BASE, "CompressedOops", "_base"},
    {VM_REFERENCE_SHIFT, "Universe", "_narrow_oop._shift"},
    {VM_REFERENCE_SHIFT, "CompressedOops", "_narrow_oop._shift"},
    {VM_REFERENCE_SHIFT, "CompressedOops", "_shift"},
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
    for (enum hotspot_field field = 0; field < VM_FIRST_OPTIONAL;
         field += field < VM_FIRST_OF_PAIRS ? 1 : 2) {
        if (!hotspot_has(vm, field) && (field < VM_FIRST_OF_PAIRS || !hotspot_has(vm, field + 1)))
            return false;
    }
    return true;
}

void hotspot_deinit(struct hotspot *vm)
{
    map_deinit(&vm->flags);
    buffer_deinit(&vm->scratch);
}

// That of JDK 8 counts HotSpot's own releases.
uint32_t hotspot_version(struct hotspot *vm)
{
    if (!vm->version)
        vm->version = hotspot_has(vm, VM_ONLY_HEAP)
                          ? 8
                          : (uint32_t)hotspot_read(vm, 0, VM_MAJOR_VERSION, sizeof(uint32_t));
    return vm->version;
}

static void list_flags(struct hotspot *vm)
{
    uint64_t flag = hotspot_read(vm, 0, VM_FLAGS, sizeof(uint64_t));
    uint64_t count = hotspot_read(vm, 0, VM_FLAG_COUNT, sizeof(uint64_t));
    AUTO_BUFFER text = {0};
    for (uint64_t i = 0; i < MIN(count, MOST_ENTRIES); i++, flag += vm->fields[VM_FLAG_SIZE]) {
        if (hotspot_read_text(vm, hotspot_read(vm, flag, VM_FLAG_NAME, sizeof(uint64_t)), &text))
            map_set(&vm->flags, hash_bytes(buffer_span(&text)), flag);
    }
}

struct hotspot_flag hotspot_read_flag(struct hotspot *vm, const char *name)
{
    if (!vm->flags.count)
        list_flags(vm);
    uint64_t record = map_get(&vm->flags, hash_bytes(span_of(name)));
    struct hotspot_flag flag = {
        record ? hotspot_read(vm, record, VM_FLAG_ADDRESS, sizeof(uint64_t)) : 0,
        .was_chosen = record && (!hotspot_has(vm, VM_FLAG_ORIGIN) ||
                                 hotspot_read(vm, record, VM_FLAG_ORIGIN, 1) & FLAG_ORIGIN_MASK),
    };
    flag.is_on = flag.address && hotspot_read_at(vm, flag.address, 1);
    flag.address = vm->scratch.count ? flag.address : 0;
    return flag;
}

uint32_t hotspot_take_compressed(struct cursor *stream, uint32_t version)
{
    uint32_t sum = 0;
    for (unsigned digit = 0, byte = UINT8_MAX; digit < 5 && byte >= 192; digit++) {
        byte = cursor_u8(stream);
        sum += (byte - (version >= 20)) << 6 * digit;
    }
    return sum;
}
