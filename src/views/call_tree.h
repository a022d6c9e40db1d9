// A call tree adds time up along the paths of calls, from callers down or from callees up.
#pragma once

#include "views/labels.h"

enum tree_direction { TREE_TOP_DOWN, TREE_BOTTOM_UP };

// Links are indices. Node 0 is the root, which has no label, so a link of 0 means "none".
struct tree_node {
    struct label label;
    struct amount self, total;
    uint32_t parent, first_child, next_sibling; // siblings are hottest first
};

typedef VEC(struct tree_node) call_tree;

// Grouped by thread or process, the tree has those as its first level, and functions below.
// Nodes lighter than `least_weight` are left out, except for roots.
void call_tree_build(call_tree *tree, const struct selection *selection, enum label_kind grouping,
                     enum tree_direction direction, uint64_t least_weight);
// The tree whose one root is a function: its callees, or its callers. In recursion, that is from
// its outermost call.
void call_tree_build_around(call_tree *tree, const struct selection *selection,
                            struct label function, enum tree_direction direction);
