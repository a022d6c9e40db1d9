// These functions read HotSpot's own data, from outside the JVM or inside it. The layout differs
// between versions, so it is taken from the tables that the JVM exports for debuggers.
//
// The JVM runs on meanwhile. What is read may be stale or junk, and is checked where it can be.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"

#define HOTSPOT_TABLE_SYMBOL "gHotSpotVMStructs"

// A field's offset, a static field's address, or a type's size.
enum hotspot_field {
    VM_MAJOR_VERSION,
    VM_FLAGS,
    VM_FLAG_COUNT,
    VM_FLAG_SIZE,
    VM_FLAG_NAME,
    VM_FLAG_ADDRESS,

    VM_ARRAY_LENGTH,
    VM_ARRAY_DATA,
    VM_HEAP_MEMORY,
    VM_HEAP_SEGMENT_MAP,
    VM_HEAP_SEGMENT_BITS,
    VM_SPACE_START,
    VM_SPACE_END,
    VM_BLOCK_SIZE,
    VM_BLOCK_IS_USED,
    VM_BLOB_NAME,
    VM_BLOB_FRAME_WORDS,
    VM_BLOB_CODE_END_OFFSET,
    VM_NMETHOD_METHOD,
    VM_NMETHOD_ID,
    VM_NMETHOD_LEVEL,
    VM_NMETHOD_ENTRY_BCI,

    VM_INTERPRETER,
    VM_QUEUE_BUFFER,
    VM_QUEUE_END,
    VM_CODELET_SIZE,
    VM_CODELET_DESCRIPTION,

    VM_METHOD_CONSTANT_PART,
    VM_CONSTANT_PART_SIZE,
    VM_CONSTANT_PART_POOL,
    VM_CONSTANT_PART_FLAGS,
    VM_CONSTANT_PART_CODE_SIZE,
    VM_CONSTANT_PART_NAME,
    VM_CONSTANT_PART_SIGNATURE,
    VM_POOL_SIZE,
    VM_POOL_CLASS,
    VM_CLASS_NAME,
    VM_SYMBOL_LENGTH,
    VM_SYMBOL_TEXT,

    // A JVM has one of each of these pairs.
    VM_FIRST_OF_PAIRS,
    VM_BLOB_CODE_START = VM_FIRST_OF_PAIRS,
    VM_BLOB_CODE_OFFSET,
    VM_HEAPS,
    VM_ONLY_HEAP,
    VM_POOL_SOURCE_FILE,
    VM_CLASS_SOURCE_FILE,

    // Without these, there are still names and stacks.
    VM_FIRST_OPTIONAL,
    VM_FLAG_ORIGIN = VM_FIRST_OPTIONAL,

    VM_NMETHOD_POSITIONS,
    VM_NMETHOD_DEPENDENCIES,
    VM_NMETHOD_SCOPES,
    VM_NMETHOD_SCOPES_START,
    VM_NMETHOD_METADATA,
    VM_NMETHOD_IMMUTABLE,
    VM_NMETHOD_IMMUTABLE_SIZE,
    VM_BLOB_MUTABLE,
    VM_BLOB_RELOCATIONS_SIZE,

    VM_FIRST_THREAD,
    VM_THREAD_NEXT,
    VM_THREAD_LIST,
    VM_LIST_LENGTH,
    VM_LIST_THREADS,
    VM_THREAD_OBJECT,
    VM_THREAD_SYSTEM_PART,
    VM_SYSTEM_THREAD_ID,
    VM_REFERENCE_BASE,
    VM_REFERENCE_SHIFT,
    VM_FIELD_COUNT,
};

// The variables that say where the two tables are, and how their entries are laid out.
enum hotspot_export {
    VM_STRUCTS,
    VM_STRUCT_STRIDE,
    VM_STRUCT_TYPE,
    VM_STRUCT_NAME,
    VM_STRUCT_IS_STATIC,
    VM_STRUCT_OFFSET,
    VM_STRUCT_ADDRESS,
    VM_TYPES,
    VM_TYPE_STRIDE,
    VM_TYPE_NAME,
    VM_TYPE_SIZE,
    VM_EXPORT_COUNT,
};

extern const char *const hotspot_export_names[VM_EXPORT_COUNT];

#define VM_ABSENT UINT64_MAX

struct hotspot_access {
    // Replaces `bytes` with as much as is readable, up to `size`.
    bool (*read)(struct hotspot_access *access, uint64_t address, size_t size,
                 struct buffer *bytes);
    // The address of one of libjvm's exports, or 0.
    uint64_t (*find)(struct hotspot_access *access, const char *symbol);
};

struct hotspot {
    struct hotspot_access *access;
    uint64_t fields[VM_FIELD_COUNT];
    uint32_t version; // 0 until it is known
    struct map flags; // their records, by the hashes of their names; empty until one is asked for
    struct buffer scratch;
};

// False if a field is missing, as it is before JDK 8 or while libjvm is being loaded.
bool hotspot_init(struct hotspot *vm, struct hotspot_access *access);
void hotspot_deinit(struct hotspot *vm);
// Of the JDK, or 0 while it is starting.
uint32_t hotspot_version(struct hotspot *vm);

static inline bool hotspot_has(const struct hotspot *vm, enum hotspot_field field)
{
    return vm->fields[field] != VM_ABSENT;
}

// An unsigned integer of `size` bytes, or 0 if it is unreadable. A static field has no object.
uint64_t hotspot_read(struct hotspot *vm, uint64_t object, enum hotspot_field field, size_t size);
uint64_t hotspot_read_at(struct hotspot *vm, uint64_t address, size_t size);
// The same, from a copy of the object's start. A copy that is too short fails the cursor.
uint64_t hotspot_take(const struct hotspot *vm, struct cursor *object, enum hotspot_field field,
                      size_t size);
// Replaces `text` with a C string, cut at 255 bytes.
bool hotspot_read_text(struct hotspot *vm, uint64_t address, struct buffer *text);

// A -XX: flag of type bool.
struct hotspot_flag {
    uint64_t address; // of its value; 0 if it cannot be found
    bool is_on;
    bool was_chosen; // by the user or by the JVM, and is not simply at its default
};

struct hotspot_flag hotspot_read_flag(struct hotspot *vm, const char *name);
// Takes a number from a compressed stream. It has up to five digits of base 64, where a byte below
// 192 is the last. From JDK 20 on, each byte is one too high.
uint32_t hotspot_take_compressed(struct cursor *stream, uint32_t version);
