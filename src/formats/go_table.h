// Every Go program carries a table of its functions, with their names, lines, inlined calls and
// frame sizes. Its runtime needs that, so stripping leaves it. This reads the table of Go 1.18 and
// later.
#pragma once

#include "base/cursor.h"
#include "formats/eh_frame_writer.h"

// What the runtime's `moduledata` says: where the table lies, and what its offsets count from.
struct go_module {
    uint64_t table, table_size, text, function_data;
};

// All zeros is one without functions. The bytes are borrowed.
struct go_table {
    struct span names, units, files, values, functions;
    struct span function_data; // which holds the inlined calls; may be empty
    uint64_t text;
    uint32_t function_count;
    bool has_first_lines; // from Go 1.20 on
};

struct go_function {
    uint64_t start, size;
    struct span name; // a NUL follows it
    uint32_t first_line, unit;
    uint8_t flags;
    uint32_t depths, files, lines, calls; // offsets in `values`, or 0
    uint32_t call_list;                   // in `function_data`
};

// A function and a place in it.
struct go_frame {
    struct span name, file;
    uint32_t line, first_line;
};

typedef VEC(struct go_frame) go_frames;

enum { GO_HEADER_SIZE = 72 };

// Moves on through a program's data to the next place that may hold its module. The caller then
// reads the header at `*table`, and gives it to go_module_parse() with a cursor at that place.
bool go_module_seek(struct cursor *data, uint64_t *table);
bool go_module_parse(struct cursor data, struct span header, struct go_module *module);

bool go_table_init(struct go_table *table, struct span bytes, uint64_t text);
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
// Replaces `frames` with the inline chain at an address, outermost first. It is empty if unknown.
void go_table_find_frames(const struct go_table *table, uint64_t address, go_frames *frames);
// Adds an FDE for each function.
void go_table_write_rules(const struct go_table *table, struct eh_frame_writer *writer);
