// Time added up by label: flat, or as a tree of calls.
#pragma once

#include "views/labels.h"

struct tally_row {
    struct label label;  // marked as inlined if it was anywhere
    struct amount self;  // where the label was innermost
    struct amount total; // where it was anywhere, counted once however deep the recursion
    size_t last_trace;
};

// Hottest first, by self and then by total.
typedef VEC(struct tally_row) tally;

void tally_build(tally *rows, const struct selection *selection, enum label_kind grouping);

enum tree_direction { TREE_TOP_DOWN, TREE_BOTTOM_UP };

// Links are indices. Node 0 is the root, which has no label, so a link of 0 means "none".
struct tree_node {
    struct label label;
    struct amount self, total;
    uint32_t parent, first_child, next_sibling; // siblings are hottest first
};

typedef VEC(struct tree_node) call_tree;

// Grouped by thread or process, the tree has those as its first level, and functions below.
void call_tree_build(call_tree *tree, const struct selection *selection, enum label_kind grouping,
                     enum tree_direction direction);
// The tree whose one root is a function: its callees, or its callers. In recursion, that is from
// its outermost call.
void call_tree_build_around(call_tree *tree, const struct selection *selection,
                            struct label function, enum tree_direction direction);
