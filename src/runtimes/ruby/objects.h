// These functions read Ruby's objects. The collector may have freed or moved any of them, so each
// is believed only if it has the right type.
#pragma once

#include "runtimes/common/stack_reader.h"
#include "runtimes/ruby/layout.h"

struct attached_ruby {
    struct stack_reader reader;
    const struct ruby_layout *layout;
    uint64_t bias;
    uint64_t symbol_table; // 0 until it is found
};

// Each of these replaces its buffer.
bool ruby_read_string(struct attached_ruby *ruby, uint64_t object, struct buffer *text);
bool ruby_read_symbol(struct attached_ruby *ruby, uint64_t id, struct buffer *text);
// What comes before the name of one of the class's methods, such as `Parser#` or `Parser.`. It is
// empty for a class without a name, and for Object, which holds what is defined at the top level.
void ruby_read_qualifier(struct attached_ruby *ruby, uint64_t class, struct buffer *text);
// 0 if the object is no array, or is too short.
uint64_t ruby_read_element(struct attached_ruby *ruby, uint64_t array, uint64_t index);
