// A stack tree is the part of the profile's stacks that some traces pass through, linked from the
// root down. Stacks share their callers, so one walk over this is far less work than one for each
// trace.
#pragma once

#include "views/selection.h"

struct branch {
    struct amount total;
    uint32_t first_child, next_sibling;
};

struct stack_tree {
    const struct profile *profile;
    struct branch *branches; // by stack; 0 is the root
    VEC(uint32_t) linked;    // each after its caller
};

void stack_tree_init(struct stack_tree *tree, const struct profile *profile);
void stack_tree_deinit(struct stack_tree *tree);
void stack_tree_add(struct stack_tree *tree, const struct trace *trace);
// Completes the totals, after the last trace.
void stack_tree_sum(struct stack_tree *tree);
struct amount stack_tree_self(const struct stack_tree *tree, uint32_t stack);
void stack_tree_clear(struct stack_tree *tree);
