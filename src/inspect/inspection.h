// An inspection lists what a jitdump or a perf map holds, and what is wrong with it. The file is
// read as the recorder would read it, so the functions and lines are those that a profile would
// get.
#pragma once

#include "base/interner.h"
#include "formats/line_table.h"
#include "views/printer.h"

struct inspected_line {
    uint64_t address;
    uint32_t file, line; // the file is in `texts`
    uint32_t call;       // in `calls`, counting from 1
};

struct inspected_function {
    uint64_t offset; // of its record or line
    uint64_t address, size;
    struct span name;
    size_t first_line, line_count;
    uint32_t tier; // in `texts`
    bool has_unwind_rules;
};

struct problem {
    uint64_t offset;
    const char *kind; // stable, for scripts
    uint32_t message; // in `texts`
};

typedef VEC(struct problem) problem_list;

struct inspection {
    const char *format; // NULL if the file is neither
    VEC(struct inspected_function) functions;
    VEC(struct inspected_line) lines;
    VEC(struct inlined_call) calls;
    problem_list problems; // in order of offset
    problem_list remarks;  // what perf would miss through no fault of the writer's
    struct interner texts;
};

struct inspection_style {
    bool hides_functions, shows_lines, is_full;
};

// `bytes` must outlive the inspection.
void inspection_init(struct inspection *inspection, struct span bytes);
void inspection_deinit(struct inspection *inspection);
void inspection_print(struct printer *printer, const struct inspection *inspection,
                      struct inspection_style style);
void inspection_write_json(FILE *stream, const struct inspection *inspection);

// For the checks themselves.
void inspect_jitdump(struct inspection *inspection, struct span bytes);
void inspect_perf_map(struct inspection *inspection, struct span bytes);
__attribute__((format(printf, 4, 5))) void inspection_report(struct inspection *inspection,
                                                             uint64_t offset, const char *kind,
                                                             const char *format, ...);
