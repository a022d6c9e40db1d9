// These functions read objects in V8's heap. A pointer to one is its address plus 1. The collector
// may move or free any of them at any time, so each is read together with its type.
#pragma once

#include "arch/host.h"
#include "base/cursor.h"
#include "runtimes/node/layout.h"
#include "target/remote_memory.h"

#include <iconv.h>

enum { ARRAY_HEADER = 16 }; // its map and its length

struct v8_heap {
    const struct v8_layout *layout;
    const struct v8_version *version;
    struct remote_memory *memory;
    struct map type_numbers; // plus 1, by the pointer to a map
    iconv_t to_utf8;
    bool is_denied, is_gone;
};

// The first bytes of an object. They may reach beyond its end.
struct v8_object {
    uint64_t pointer;
    enum v8_type type;
    uint16_t type_number;
    size_t size;
    char bytes[128];
};

// JavaScript counts positions in these units.
typedef VEC(uint16_t) utf16_text;

#define AUTO_TEXT CLEANUP(utf16_text_deinit) utf16_text

static inline void utf16_text_deinit(utf16_text *text)
{
    vec_deinit(text);
}

void heap_init(struct v8_heap *heap, const struct v8_layout *layout, struct remote_memory *memory);
void heap_deinit(struct v8_heap *heap);

// These two read any memory, and fail unless all of it is there.
bool heap_read_bytes(struct v8_heap *heap, uint64_t address, size_t size, struct buffer *bytes);
// 0 if it fails.
uint64_t heap_read_word(struct v8_heap *heap, uint64_t address);

static inline bool is_heap_pointer(uint64_t word)
{
    return word % sizeof word == 1 && word >> 16 && !(word >> ADDRESS_BITS);
}

// The type of the objects whose first word is `map`.
enum v8_type heap_type_of_map(struct v8_heap *heap, uint64_t map);
// Returns its type. That is TYPE_OTHER, and its fields are 0, if it cannot be read.
enum v8_type heap_read_object(struct v8_heap *heap, uint64_t pointer, struct v8_object *object);
// An element of any kind of array of pointers. A weak pointer is made plain. 0 if there is none.
uint64_t heap_read_element(struct v8_heap *heap, const struct v8_object *array, uint64_t index);
bool heap_read_byte_array(struct v8_heap *heap, uint64_t pointer, struct buffer *bytes);
bool object_is_external_string(const struct v8_object *string);
// False for what is no string, or is longer than `limit`.
bool heap_read_string(struct v8_heap *heap, uint64_t pointer, size_t limit, utf16_text *text);
// The same, and it replaces `utf8`.
bool heap_read_utf8(struct v8_heap *heap, uint64_t pointer, size_t limit, struct buffer *utf8);
void heap_append_utf8(const struct v8_heap *heap, const uint16_t *units, size_t count,
                      struct buffer *utf8);

static inline struct cursor object_at(const struct v8_object *object, size_t offset)
{
    struct cursor cursor = cursor_over((struct span){object->bytes, object->size});
    cursor_seek(&cursor, offset);
    return cursor;
}

static inline uint64_t object_word(const struct v8_object *object, size_t offset)
{
    struct cursor cursor = object_at(object, offset);
    return cursor_u64(&cursor);
}

static inline uint32_t object_u32(const struct v8_object *object, size_t offset)
{
    struct cursor cursor = object_at(object, offset);
    return cursor_u32(&cursor);
}

// A small integer is in the upper half of its word.
static inline int32_t small_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline int32_t object_integer(const struct v8_object *object, size_t offset)
{
    return small_integer(object_word(object, offset));
}

// Of an array, or of bytecode.
static inline uint32_t object_length(const struct v8_object *object)
{
    return (uint32_t)object_integer(object, sizeof(uint64_t));
}

static inline uint32_t object_string_length(const struct v8_object *string)
{
    return object_u32(string, 12);
}
