// This header draws a call tree. A chain of only children stays at one indentation, or the start-up
// of any runtime would push its user's code off the screen.
#pragma once

#include "views/call_tree.h"
#include "views/printer.h"

struct tree_limits {
    uint64_t least_weight;
    size_t most_roots, most_depth;
    bool folds_runtime_frames; // long chains in a runtime, around the user's JIT code
};

// Among all frames that is the program's code, and among language frames only the user's own.
bool tree_never_folds(const struct selection *selection, const struct label_text *text);
void tree_print(struct printer *printer, const struct selection *selection, const call_tree *tree,
                struct tree_limits limits);
// Adds to the place of a dependency's function that it is one, for a table's row.
void mark_dependency(struct label_text *text);
// The name in its kind's colour, cut to `most` columns unless that is 0.
void print_label_name(struct printer *printer, const struct label_text *text, size_t most);
