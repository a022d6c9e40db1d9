#include "views/stack_tree.h"

void stack_tree_init(struct stack_tree *tree, const struct profile *profile)
{
    *tree = (struct stack_tree){
        profile, .branches = memory_zeroed(profile->stacks.count, sizeof *tree->branches)};
    vec_reserve(&tree->linked, profile->stacks.count);
}

void stack_tree_deinit(struct stack_tree *tree)
{
    free(tree->branches);
    vec_deinit(&tree->linked);
}

static bool is_linked(const struct branch *branch)
{
    return branch->first_child || branch->total.samples;
}

void stack_tree_add(struct stack_tree *tree, const struct trace *trace)
{
    uint32_t *linked = tree->linked.items;
    size_t first = tree->linked.count;
    bool is_new = !is_linked(&tree->branches[trace->stack]);
    for (uint32_t stack = trace->stack; stack && is_new;) {
        uint32_t caller = tree->profile->stacks.items[stack].caller;
        is_new = !is_linked(&tree->branches[caller]);
        tree->branches[stack].next_sibling = tree->branches[caller].first_child;
        tree->branches[caller].first_child = linked[tree->linked.count++] = stack;
        stack = caller;
    }
    vec_reverse_from(&tree->linked, first);
    amount_add(&tree->branches[trace->stack].total, trace->amount);
}

void stack_tree_sum(struct stack_tree *tree)
{
    for (size_t i = tree->linked.count; i-- > 0;) {
        uint32_t stack = tree->linked.items[i];
        amount_add(&tree->branches[tree->profile->stacks.items[stack].caller].total,
                   tree->branches[stack].total);
    }
}

struct amount stack_tree_self(const struct stack_tree *tree, uint32_t stack)
{
    const struct branch *branches = tree->branches;
    struct amount self = branches[stack].total;
    for (uint32_t child = branches[stack].first_child; child;
         child = branches[child].next_sibling) {
        self.samples -= branches[child].total.samples;
        self.weight -= branches[child].total.weight;
    }
    return self;
}

void stack_tree_clear(struct stack_tree *tree)
{
    vec_each (stack, &tree->linked)
        tree->branches[*stack] = (struct branch){0};
    tree->branches[0] = (struct branch){0};
    tree->linked.count = 0;
}
