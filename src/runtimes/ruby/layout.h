// A layout says where one build of Ruby keeps what the reader needs. Ruby installs no header with
// these structures, so the offsets are listed for each version.
#pragma once

#include "runtimes/common/reader.h"

// In the body of an instruction sequence, in every version.
enum {
    BODY_SIZE = 4,
    BODY_INSTRUCTIONS = 8,
    BODY_PATH = 64,
    BODY_BASE_LABEL = 72,
    BODY_LABEL = 80,
    BODY_FIRST_LINE = 88,
};

enum { RUBY_FRAME_FINISHES = 0x20, RUBY_FRAME_IS_NATIVE = 0x80, MOST_SYMBOL_TABLE_GUESSES = 8 };

struct ruby_fields {
    uint16_t version;  // 31 for 3.1
    int16_t context;   // in a thread
    int16_t stack_top; // in that; the size is two words on
    uint16_t frame_size;
    uint16_t line_table, method_sequence; // in a body
    uint16_t singleton_flag;
    uint16_t class_path, attached_object; // in a class, or 0 where they are among its variables
};

// The addresses are the binary's own.
struct ruby_layout {
    uint32_t major, minor;
    struct ruby_fields at;
    struct vm_stack stack;
    uint64_t symbol_tables[MOST_SYMBOL_TABLE_GUESSES]; // one of them is it, or all are 0
    uint64_t yjit_flag;                                // or 0
};

void ruby_layout_init(struct ruby_layout *layout, const struct module *module);
