// V8 does not keep the class of a method with the method, but it keeps the script. This function
// finds the classes in that text. It follows only brackets, strings and comments, and gives no
// answer at all for a script in which they do not add up.
#pragma once

#include "runtimes/node/heap.h"

// A run of the script.
struct text_range {
    uint32_t start, size;
};

struct class_member {
    uint32_t position; // of the parenthesis that opens its parameters
    struct text_range class_name;
};

typedef VEC(struct class_member) class_members;

static inline bool is_word_character(uint16_t unit)
{
    return (uint16_t)((unit | 0x20) - 'a') < 26 || (uint16_t)(unit - '0') < 10 || unit == '_' ||
           unit == '$' || (unit > 0xa0 && unit != 0xfeff && unit >> 8 != 0x20);
}

// In order of position.
void classes_find_members(const utf16_text *script, class_members *members);
