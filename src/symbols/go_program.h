// This finds the table of functions in a Go program's file, with or without symbols.
#pragma once

#include "formats/go_table.h"
#include "symbols/debug_info.h"
#include "symbols/elf_file.h"
#include "symbols/symbol_index.h"

// All zeros stands for any other program.
struct go_program {
    struct go_table table;
    struct buffer bytes, function_data;
    uint64_t unread_function_data; // its address
    go_frames frames;
};

void go_program_init(struct go_program *program, const struct elf_file *file);
void go_program_deinit(struct go_program *program);
// Their names last as long as the program.
void go_program_add_symbols(const struct go_program *program, struct symbol_index *index);
// As debug_info_find().
void go_program_find_frames(struct go_program *program, const struct elf_file *file,
                            uint64_t address, source_frames *frames);
