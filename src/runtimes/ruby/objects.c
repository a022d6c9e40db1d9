#include "runtimes/ruby/objects.h"

#include <ctype.h>

enum {
    WORD = sizeof(uint64_t),
    SMALLEST_OBJECT = 40,
    LONGEST_STRING = 4096,

    TYPE_MASK = 0x1f,
    TYPE_CLASS = 2,
    TYPE_MODULE = 3,
    TYPE_STRING = 5,
    TYPE_ARRAY = 7,
    IS_FROZEN = 0x800,
    STRING_IS_APART = 0x2000,
    ARRAY_IS_EMBEDDED = 0x2000,

    // The table of symbols has an array of arrays, with a name and a symbol for each id.
    TABLE_IDS = 16,
    IDS_IN_ARRAY = 512,
    ID_SCOPE_BITS = 4, // an operator's id has none
    LAST_OPERATOR = 1023,

    MOST_VARIABLES = 8,
};

// Its type, or 0 if it is no object.
static unsigned read_header(struct attached_ruby *ruby, uint64_t object, struct buffer *header)
{
    return object && object % WORD == 0 &&
                   stack_reader_read(&ruby->reader, object, SMALLEST_OBJECT, header)
               ? field_at(header, 0) & TYPE_MASK
               : 0;
}

bool ruby_read_string(struct attached_ruby *ruby, uint64_t object, struct buffer *text)
{
    AUTO_BUFFER header = {0};
    if (read_header(ruby, object, &header) != TYPE_STRING)
        return false;
    uint64_t flags = field_at(&header, 0), length = field_at(&header, 16), start = object + 24;
    if (flags & STRING_IS_APART) {
        start = field_at(&header, 24);
    } else if (ruby->layout->at.version == 31) {
        length = flags >> 14 & 0x1f;
        start = object + 16;
    }
    return stack_reader_read(&ruby->reader, start, MIN(length, LONGEST_STRING), text);
}

uint64_t ruby_read_element(struct attached_ruby *ruby, uint64_t array, uint64_t index)
{
    AUTO_BUFFER header = {0};
    if (read_header(ruby, array, &header) != TYPE_ARRAY)
        return 0;
    uint64_t flags = field_at(&header, 0), length = field_at(&header, 16);
    uint64_t start = field_at(&header, 32);
    if (flags & ARRAY_IS_EMBEDDED) {
        length = flags >> 15 & (ruby->layout->at.version == 31 ? 3 : 0x7f);
        start = array + 16;
    }
    return index < length ? stack_reader_word(&ruby->reader, start + index * WORD) : 0;
}

static bool look_up_symbol(struct attached_ruby *ruby, uint64_t table, uint64_t id,
                           struct buffer *text)
{
    uint64_t serial = id > LAST_OPERATOR ? id >> ID_SCOPE_BITS : id;
    uint64_t ids = stack_reader_word(&ruby->reader, table + TABLE_IDS);
    uint64_t array = ruby_read_element(ruby, ids, serial / IDS_IN_ARRAY);
    return ruby_read_string(ruby, ruby_read_element(ruby, array, serial % IDS_IN_ARRAY * 2), text);
}

bool ruby_read_symbol(struct attached_ruby *ruby, uint64_t id, struct buffer *text)
{
    const uint64_t *guesses = ruby->layout->symbol_tables;
    for (size_t i = 0; i < MOST_SYMBOL_TABLE_GUESSES && guesses[i] && !ruby->symbol_table; i++) {
        if (look_up_symbol(ruby, guesses[i] + ruby->bias, '+', text) &&
            span_is(buffer_span(text), "+"))
            ruby->symbol_table = guesses[i] + ruby->bias;
    }
    return ruby->symbol_table && look_up_symbol(ruby, ruby->symbol_table, id, text);
}

// Before 3.3, the name and the attached object are among the first of a class's own variables. This
// lists those, unless the layout has the field.
static size_t list_candidates(struct attached_ruby *ruby, uint64_t class, uint16_t field,
                              uint64_t *values)
{
    struct stack_reader *reader = &ruby->reader;
    uint64_t first = class + field, stride = WORD, count = 1;
    if (ruby->layout->at.version == 32) {
        first = stack_reader_word(reader, class + 32);
        count = MOST_VARIABLES;
    } else if (ruby->layout->at.version == 31) {
        uint64_t table = stack_reader_word(reader, stack_reader_word(reader, class + 24) + 8);
        first = stack_reader_word(reader, table + 48) + 16;
        count = MIN(stack_reader_word(reader, table + 40), MOST_VARIABLES);
        stride = 24;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = stack_reader_word(reader, first + i * stride);
    return count;
}

static bool is_module(unsigned type)
{
    return type == TYPE_CLASS || type == TYPE_MODULE;
}

static bool is_constant_path(struct span text)
{
    struct cursor rest = cursor_over(text);
    bool is_valid = cursor_peek(&rest) > 0x7f || isupper(cursor_peek(&rest));
    for (int letter; cursor_left(&rest);
         is_valid &= letter > 0x7f || isalnum(letter) || letter == '_' || letter == ':')
        letter = cursor_u8(&rest);
    return is_valid;
}

static bool read_class_path(struct attached_ruby *ruby, uint64_t class, struct buffer *text)
{
    uint64_t values[MOST_VARIABLES];
    size_t count = list_candidates(ruby, class, ruby->layout->at.class_path, values);
    for (size_t i = 0; i < count; i++) {
        if (ruby_read_string(ruby, values[i], text) && is_constant_path(buffer_span(text)) &&
            (ruby->layout->at.class_path ||
             stack_reader_word(&ruby->reader, values[i]) & IS_FROZEN))
            return true;
    }
    return false;
}

// 0 unless that is a class or a module.
static uint64_t find_attached(struct attached_ruby *ruby, uint64_t singleton)
{
    AUTO_BUFFER header = {0};
    uint64_t values[MOST_VARIABLES];
    size_t count = list_candidates(ruby, singleton, ruby->layout->at.attached_object, values);
    return count && is_module(read_header(ruby, values[0], &header)) ? values[0] : 0;
}

void ruby_read_qualifier(struct attached_ruby *ruby, uint64_t class, struct buffer *text)
{
    AUTO_BUFFER header = {0};
    unsigned type = read_header(ruby, class, &header);
    bool is_singleton =
        type == TYPE_CLASS && field_at(&header, 0) & ruby->layout->at.singleton_flag;
    if (is_singleton)
        class = find_attached(ruby, class);
    if (is_module(type) && class && read_class_path(ruby, class, text) &&
        (is_singleton || strcmp(buffer_text(text), "Object") != 0))
        buffer_u8(text, is_singleton ? '.' : '#');
    else
        text->count = 0;
}
