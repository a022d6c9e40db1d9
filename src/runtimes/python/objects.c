#include "runtimes/python/objects.h"

enum {
    WORD = sizeof(uint64_t),
    LONGEST_STRING = 4096,
    LARGEST_BYTES = 16 << 20,
    MOST_TYPES = 1024,
    // A string's state has these bits, after those that say whether it is interned.
    STRING_WIDTH = 7,
    STRING_IS_COMPACT = 8,
    STRING_IS_ASCII = 16,
    // A byte of a file's name that is not UTF-8 is kept as one of these.
    FIRST_ESCAPED_BYTE = 0xdc80,
};

struct python_objects *python_objects_create(const struct python_layout *layout,
                                             struct vm_access access)
{
    struct python_objects *objects = stack_reader_create(sizeof *objects, &layout->stack, access);
    objects->layout = layout;
    objects->to_utf8 = iconv_open("UTF-8//IGNORE", "UTF-32LE");
    return objects;
}

void python_objects_destroy(struct python_objects *objects)
{
    map_deinit(&objects->types);
    iconv_close(objects->to_utf8);
    stack_reader_destroy(objects);
}

// By its name, since a program that embeds Python may have its own copies of the types.
static enum python_type type_at(struct python_objects *objects, uint64_t address)
{
    static const char *const names[] = {
        [PYTHON_CODE] = "code", [PYTHON_STRING] = "str", [PYTHON_BYTES] = "bytes"};
    enum python_type known = (enum python_type)map_get(&objects->types, address);
    if (known)
        return known;
    AUTO_BUFFER text = {0};
    stack_reader_read(
        &objects->reader,
        stack_reader_word(&objects->reader, address + python_hash_offset(objects->layout)), WORD,
        &text);
    struct cursor name = cursor_over(buffer_span(&text));
    struct span found = cursor_until(&name, '\0');
    for (enum python_type type = PYTHON_CODE; type <= PYTHON_BYTES; type++) {
        if (span_is(found, names[type]) && objects->types.count < MOST_TYPES) {
            map_set(&objects->types, address, type);
            return type;
        }
    }
    return PYTHON_OTHER;
}

// A freed object's first word is 0, or points to the next free block. A free-threaded build counts
// references in the two fields after that.
static bool is_alive(const struct python_layout *layout, const struct buffer *header)
{
    uint64_t first = field_at(header, 0);
    if (layout->is_free_threaded)
        return field_at(header, WORD) >> 32 || field_at(header, 2 * (size_t)WORD) >> 2;
    return first && (!(first >> 32) || first >> 48);
}

bool python_read_object(struct python_objects *objects, uint64_t address, enum python_type type,
                        size_t size, struct buffer *header)
{
    return stack_reader_read(&objects->reader, address, size, header) &&
           is_alive(objects->layout, header) &&
           type_at(objects, field_at(header, objects->layout->at[OBJECT_TYPE])) == type;
}

static void append_character(struct python_objects *objects, uint32_t character,
                             struct buffer *utf8)
{
    if (character - FIRST_ESCAPED_BYTE < 0x80) {
        buffer_u8(utf8, (uint8_t)character);
        return;
    }
    char encoded[4], *from = (char *)&character, *to = encoded;
    size_t left = sizeof character, room = sizeof encoded;
    iconv(objects->to_utf8, &from, &left, &to, &room);
    buffer_append(utf8, encoded, sizeof encoded - room);
}

bool python_read_string(struct python_objects *objects, uint64_t address, struct buffer *utf8)
{
    const struct python_layout *layout = objects->layout;
    size_t size = layout->at[STRING_HEADER_SIZE];
    AUTO_BUFFER header = {0}, units = {0};
    if (!python_read_object(objects, address, PYTHON_STRING, size, &header))
        return false;
    uint64_t length = MIN(field_at(&header, python_size_offset(layout)), LONGEST_STRING);
    uint64_t state = field_at(&header, python_hash_offset(layout) + WORD) >>
                     (layout->is_free_threaded && layout->minor >= 14 ? 8 : 2);
    size_t width = state & STRING_WIDTH;
    if (state & STRING_IS_COMPACT && state & STRING_IS_ASCII)
        return stack_reader_read(&objects->reader, address + size, length, utf8);
    size += (layout->minor < 12 ? 3 : 2) * (size_t)WORD;
    // An instance of a subclass keeps its text elsewhere.
    uint64_t text = state & STRING_IS_COMPACT ? address + size
                                              : stack_reader_word(&objects->reader, address + size);
    if (!width || !stack_reader_read(&objects->reader, text, length * width, &units))
        return false;
    utf8->count = 0;
    for (struct cursor rest = cursor_over(buffer_span(&units)); cursor_left(&rest);)
        append_character(objects,
                         width == 1   ? cursor_u8(&rest)
                         : width == 2 ? cursor_u16(&rest)
                                      : cursor_u32(&rest),
                         utf8);
    return true;
}

bool python_read_bytes(struct python_objects *objects, uint64_t address, struct buffer *bytes)
{
    size_t start = python_hash_offset(objects->layout) + WORD;
    AUTO_BUFFER header = {0};
    if (!python_read_object(objects, address, PYTHON_BYTES, start, &header))
        return false;
    uint64_t size = field_at(&header, python_size_offset(objects->layout));
    return size <= LARGEST_BYTES &&
           stack_reader_read(&objects->reader, address + start, size, bytes);
}
