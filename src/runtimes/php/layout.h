// A layout says where one build of PHP keeps what the reader needs.
#pragma once

#include "runtimes/common/reader.h"

// These hold in every version.
enum {
    PHP_FUNCTION_NAME = 8,
    PHP_FUNCTION_CLASS = 16,
    PHP_CLASS_NAME = 8,
    PHP_STRING_HASH = 8,
    PHP_STRING_LENGTH = 16,
    PHP_STRING_TEXT = 24,
};

struct php_layout {
    uint32_t major, minor; // 0 if unknown
    bool is_thread_safe;
    uint16_t file; // in a function. Its first and last lines follow.
    struct vm_stack stack;
};

void php_layout_init(struct php_layout *layout, const struct module *module);
