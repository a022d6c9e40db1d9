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

void python_objects_init(struct python_objects *objects, const struct python_layout *layout,
                         struct remote_memory *memory)
{
    *objects =
        (struct python_objects){layout, memory, .to_utf8 = iconv_open("UTF-8//IGNORE", "UTF-32LE")};
}

void python_objects_deinit(struct python_objects *objects)
{
    map_deinit(&objects->types);
    iconv_close(objects->to_utf8);
}

static bool read_all(struct python_objects *objects, uint64_t address, size_t size,
                     struct buffer *bytes)
{
    bytes->count = 0;
    if (size)
        objects->is_denied |=
            remote_memory_read(objects->memory, address, size, bytes) == READ_DENIED;
    return bytes->count == size;
}

uint64_t python_read_word(struct python_objects *objects, uint64_t address)
{
    AUTO_BUFFER bytes = {0};
    return read_all(objects, address, WORD, &bytes) ? python_field(&bytes, 0) : 0;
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
    read_all(objects, python_read_word(objects, address + python_hash_offset(objects->layout)),
             WORD, &text);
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
    uint64_t first = python_field(header, 0);
    if (layout->is_free_threaded)
        return python_field(header, WORD) >> 32 || python_field(header, 2 * (size_t)WORD) >> 2;
    return first && (!(first >> 32) || first >> 48);
}

bool python_read_object(struct python_objects *objects, uint64_t address, enum python_type type,
                        size_t size, struct buffer *header)
{
    return read_all(objects, address, size, header) && is_alive(objects->layout, header) &&
           type_at(objects, python_field(header, objects->layout->at[OBJECT_TYPE])) == type;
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
    uint64_t length = MIN(python_field(&header, python_size_offset(layout)), LONGEST_STRING);
    uint64_t state = python_field(&header, python_hash_offset(layout) + WORD) >>
                     (layout->is_free_threaded && layout->minor >= 14 ? 8 : 2);
    size_t width = state & STRING_WIDTH;
    if (state & STRING_IS_COMPACT && state & STRING_IS_ASCII)
        return read_all(objects, address + size, length, utf8);
    size += (layout->minor < 12 ? 3 : 2) * (size_t)WORD;
    // An instance of a subclass keeps its text elsewhere.
    uint64_t text =
        state & STRING_IS_COMPACT ? address + size : python_read_word(objects, address + size);
    if (!width || !read_all(objects, text, length * width, &units))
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
    uint64_t size = python_field(&header, python_size_offset(objects->layout));
    return size <= LARGEST_BYTES && read_all(objects, address + start, size, bytes);
}
