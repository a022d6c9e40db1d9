// A code diff lines up the instructions of one function's hottest compilation in two profiles.
// Two instructions count as the same if they differ only in addresses, registers or stack slots.
#pragma once

#include "profile/lines.h"
#include "views/annotation.h"
#include "views/diff.h"
#include "views/printer.h"

struct code_side {
    struct annotation annotation;
    const struct version *version;
    function_list only_inlined; // and not on the other side
};

// One of the two is NULL for an instruction that was added or removed.
struct code_row {
    const struct annotated_piece *pieces[2];
};

// All zeros is an empty one.
struct code_diff {
    struct code_side sides[2];
    VEC(struct code_row) rows;
};

bool code_diff_choose(struct code_diff *diff, int side, const struct selection *selection,
                      const char *pattern, struct error *error);
// Once both sides have been chosen.
bool code_diff_align(struct code_diff *diff, struct error *error);
void code_diff_deinit(struct code_diff *diff);
void code_diff_print(struct printer *printer, const struct code_diff *diff, bool is_full);
void code_diff_write_json(FILE *stream, const struct code_diff *diff);
