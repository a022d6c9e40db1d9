#include "runtimes/node/heap.h"

enum {
    WORD = sizeof(uint64_t),
    MAP_TYPE_NUMBER = 12,
    WEAK_BIT = 2,
    LARGEST_BYTE_ARRAY = 16 << 20,

    // A string's type has these bits.
    STRING_FORM = 7,
    STRING_IS_ONE_BYTE = 8,
    STRING_IS_UNCACHED = 16, // only a virtual call finds its text
    STRING_FIRST_FIELD = 16,
    STRING_SECOND_FIELD = 24,
    MOST_STRING_PARTS = 10000,
};

enum string_form { SEQUENTIAL = 0, CONCATENATED = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };

void heap_init(struct v8_heap *heap, const struct v8_layout *layout, struct remote_memory *memory)
{
    *heap = (struct v8_heap){layout, layout->version, memory,
                             .to_utf8 = iconv_open("UTF-8//IGNORE", "UTF-16LE")};
}

void heap_deinit(struct v8_heap *heap)
{
    map_deinit(&heap->type_numbers);
    iconv_close(heap->to_utf8);
}

// Returns how much it read.
static size_t read_some(struct v8_heap *heap, uint64_t address, void *to, size_t size)
{
    if (heap->is_gone || !size)
        return 0;
    enum read_status status = heap->memory->read(heap->memory, address, to, &size);
    heap->is_denied |= status == READ_DENIED;
    heap->is_gone = status == READ_GONE;
    return status == READ_DONE ? size : 0;
}

bool heap_read_bytes(struct v8_heap *heap, uint64_t address, size_t size, struct buffer *bytes)
{
    bool is_read =
        vec_try_reserve(bytes, size + 1) && read_some(heap, address, bytes->items, size) == size;
    bytes->count = is_read ? size : 0;
    return is_read;
}

uint64_t heap_read_word(struct v8_heap *heap, uint64_t address)
{
    uint64_t word;
    return read_some(heap, address, &word, sizeof word) == sizeof word ? word : 0;
}

static void read_start(struct v8_heap *heap, uint64_t pointer, struct v8_object *object)
{
    object->pointer = pointer;
    object->size = is_heap_pointer(pointer)
                       ? read_some(heap, pointer - 1, object->bytes, sizeof object->bytes)
                       : 0;
}

static enum v8_type type_in(const struct v8_heap *heap, const struct v8_object *map)
{
    return v8_layout_type(heap->layout, (uint16_t)object_u32(map, MAP_TYPE_NUMBER));
}

// The maps of V8's own types are never moved or freed, so they are read once.
static bool find_type_number(struct v8_heap *heap, uint64_t pointer, uint16_t *number)
{
    uint64_t known = map_get(&heap->type_numbers, pointer);
    *number = (uint16_t)(known - 1);
    if (known)
        return true;
    struct v8_object map, map_of_map;
    read_start(heap, pointer, &map);
    if (type_in(heap, &map) == TYPE_OTHER)
        return false;
    read_start(heap, object_word(&map, 0), &map_of_map);
    if (type_in(heap, &map_of_map) != TYPE_MAP)
        return false;
    *number = (uint16_t)object_u32(&map, MAP_TYPE_NUMBER);
    map_set(&heap->type_numbers, pointer, *number + 1U);
    return true;
}

enum v8_type heap_type_of_map(struct v8_heap *heap, uint64_t map)
{
    uint16_t number;
    return find_type_number(heap, map, &number) ? v8_layout_type(heap->layout, number) : TYPE_OTHER;
}

enum v8_type heap_read_object(struct v8_heap *heap, uint64_t pointer, struct v8_object *object)
{
    read_start(heap, pointer, object);
    return object->type = find_type_number(heap, object_word(object, 0), &object->type_number)
                              ? v8_layout_type(heap->layout, object->type_number)
                              : TYPE_OTHER;
}

uint64_t heap_read_element(struct v8_heap *heap, const struct v8_object *array, uint64_t index)
{
    if (index >= object_length(array))
        return 0;
    uint64_t offset = ARRAY_HEADER + index * WORD;
    uint64_t word = offset + WORD <= array->size
                        ? object_word(array, offset)
                        : heap_read_word(heap, array->pointer - 1 + offset);
    return word & ~(uint64_t)WEAK_BIT;
}

bool heap_read_byte_array(struct v8_heap *heap, uint64_t pointer, struct buffer *bytes)
{
    struct v8_object array;
    bytes->count = 0;
    if (heap_read_object(heap, pointer, &array) != TYPE_BYTES ||
        object_length(&array) > LARGEST_BYTE_ARRAY)
        return false;
    struct cursor start = object_at(&array, ARRAY_HEADER);
    struct span all = cursor_bytes(&start, object_length(&array));
    buffer_append(bytes, all.data, all.size);
    return !start.failed ||
           heap_read_bytes(heap, pointer - 1 + ARRAY_HEADER, object_length(&array), bytes);
}

// A run of one string's characters.
struct string_part {
    uint64_t pointer;
    uint32_t start, count;
};

typedef VEC(struct string_part) string_parts;

// `text` has room for them.
static bool append_characters(struct v8_heap *heap, uint64_t address, bool is_one_byte,
                              struct string_part part, utf16_text *text)
{
    uint16_t *units = text->items + text->count;
    size_t size = part.count * sizeof *units;
    text->count += part.count;
    if (!is_one_byte)
        return read_some(heap, address + part.start * sizeof *units, units, size) == size;
    // They are read into the upper half of their place, and widened from there.
    uint8_t *bytes = (uint8_t *)units + part.count;
    if (read_some(heap, address + part.start, bytes, part.count) != part.count)
        return false;
    size_t done = 0;
    // The compiler widens a block of a fixed size all at once.
    for (uint8_t block[16]; done + sizeof block <= part.count; done += sizeof block) {
        memcpy(block, bytes + done, sizeof block);
        for (size_t i = 0; i < sizeof block; i++)
            units[done + i] = block[i];
    }
    for (; done < part.count; done++)
        units[done] = bytes[done];
    return true;
}

// Most names are short enough to have been read with their string's header.
static bool append_from_object(const struct v8_object *string, struct string_part part,
                               utf16_text *text)
{
    struct cursor characters = object_at(string, STRING_FIRST_FIELD + (size_t)part.start);
    struct span bytes = cursor_bytes(&characters, part.count);
    for (size_t i = 0; i < bytes.size; i++)
        text->items[text->count++] = (uint8_t)bytes.data[i];
    return !characters.failed;
}

// Appends the part's characters, or puts the parts that it consists of on the stack.
static bool take_part(struct v8_heap *heap, const struct v8_object *string, struct string_part part,
                      string_parts *stack, utf16_text *text)
{
    uint64_t first = object_word(string, STRING_FIRST_FIELD);
    uint64_t second = object_word(string, STRING_SECOND_FIELD);
    bool is_one_byte = string->type_number & STRING_IS_ONE_BYTE;
    if (string->type != TYPE_STRING ||
        (uint64_t)part.start + part.count > object_string_length(string))
        return false;
    struct v8_object left;
    switch (string->type_number & STRING_FORM) {
    case SEQUENTIAL:
        return (is_one_byte && append_from_object(string, part, text)) ||
               append_characters(heap, part.pointer - 1 + STRING_FIRST_FIELD, is_one_byte, part,
                                 text);
    case EXTERNAL:
        return !(string->type_number & STRING_IS_UNCACHED) &&
               append_characters(heap, second, is_one_byte, part, text);
    case SLICED:
        part.start += (uint32_t)small_integer(second);
        __attribute__((fallthrough));
    case THIN:
        vec_push(stack, (struct string_part){first, part.start, part.count});
        return true;
    case CONCATENATED:
        heap_read_object(heap, first, &left);
        uint32_t length = object_string_length(&left), skipped = MIN(length, part.start);
        uint32_t in_left = MIN(length - skipped, part.count);
        vec_push(stack, (struct string_part){second, part.start - skipped, part.count - in_left});
        vec_push(stack, (struct string_part){first, skipped, in_left});
        return left.type == TYPE_STRING;
    default:
        return false;
    }
}

bool object_is_external_string(const struct v8_object *string)
{
    return (string->type_number & STRING_FORM) == EXTERNAL;
}

bool heap_read_string(struct v8_heap *heap, uint64_t pointer, size_t limit, utf16_text *text)
{
    struct v8_object string;
    text->count = 0;
    heap_read_object(heap, pointer, &string);
    uint32_t length = object_string_length(&string);
    if (length > limit || !vec_try_reserve(text, (size_t)length + 1))
        return false;
    string_parts stack = {0};
    bool is_read = take_part(heap, &string, (struct string_part){pointer, 0, length}, &stack, text);
    for (int i = 0; is_read && stack.count; i++) {
        struct string_part part = stack.items[--stack.count];
        if (!part.count)
            continue;
        heap_read_object(heap, part.pointer, &string);
        is_read = i < MOST_STRING_PARTS && take_part(heap, &string, part, &stack, text);
    }
    vec_deinit(&stack);
    text->count = is_read ? text->count : 0;
    return is_read;
}

void heap_append_utf8(const struct v8_heap *heap, const uint16_t *units, size_t count,
                      struct buffer *utf8)
{
    size_t left = count * sizeof *units, room = count * 3;
    if (!count || !vec_try_reserve(utf8, utf8->count + room))
        return;
    char *from = (char *)units, *to = utf8->items + utf8->count;
    iconv(heap->to_utf8, &from, &left, &to, &room);
    utf8->count = (size_t)(to - utf8->items);
}

bool heap_read_utf8(struct v8_heap *heap, uint64_t pointer, size_t limit, struct buffer *utf8)
{
    AUTO_TEXT text = {0};
    bool is_read = heap_read_string(heap, pointer, limit, &text);
    utf8->count = 0;
    heap_append_utf8(heap, text.items, text.count, utf8);
    return is_read;
}
