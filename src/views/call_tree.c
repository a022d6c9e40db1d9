// A whole tree can be far larger than the profile. So it is built a level at a time, and stops
// where it has become too cold.
#include "views/call_tree.h"

#include "views/stack_tree.h"

struct tree_builder {
    call_tree *tree;
    const struct selection *selection;
    enum label_kind grouping;
    uint64_t least_weight;
    struct frame_labels frames;
    struct map children[2 * (LABEL_STATUS + 1)]; // by kind and by is_inlined
};

static uint32_t child_of(struct tree_builder *builder, uint32_t node, struct label label)
{
    if (node && labels_merge(builder->tree->items[node].label, label))
        return node;
    struct map *children = &builder->children[2 * label.kind + label.is_inlined];
    uint64_t key = map_pair_key(node, label.id);
    uint32_t child = (uint32_t)map_get(children, key);
    if (!child) {
        child = profile_append(builder->tree, (struct tree_node){label, .parent = node});
        map_set(children, key, child);
    }
    return child;
}

static uint32_t task_node(struct tree_builder *builder, const struct trace *trace)
{
    return label_kind_is_task(builder->grouping)
               ? child_of(builder, 0, label_of_task(builder->selection, trace, builder->grouping))
               : 0;
}

// Returns `node` if the stack is complete.
static uint32_t mark_node(struct tree_builder *builder, uint32_t node, const struct trace *trace)
{
    enum stack_status status = stack_status_of(trace->end);
    return status == STACK_COMPLETE
               ? node
               : child_of(builder, node, (struct label){LABEL_STATUS, status, false});
}

// A stack on its way down from `node`, with the labels of its frame that are still to come.
struct descent {
    uint32_t stack, node;
    struct label_range range;
};

typedef VEC(struct descent) descent_list;

// Takes the descents of one level to the next.
static void descend(struct tree_builder *builder, const struct stack_tree *stacks,
                    descent_list *level, descent_list *next)
{
    call_tree *tree = builder->tree;
    for (size_t i = 0; i < level->count; i++) {
        struct descent descent = level->items[i];
        const struct branch *branch = &stacks->branches[descent.stack];
        uint32_t from = descent.node;
        if (from && tree->items[from].parent &&
            tree->items[from].total.weight < builder->least_weight)
            continue;
        while (descent.node == from && descent.range.end > descent.range.start)
            descent.node =
                child_of(builder, from, builder->frames.labels.items[--descent.range.end]);
        if (descent.node != from) {
            amount_add(&tree->items[descent.node].total, branch->total);
            vec_push(next, descent);
            continue;
        }
        amount_add(&tree->items[from].self, stack_tree_self(stacks, descent.stack));
        for (uint32_t child = branch->first_child; child;
             child = stacks->branches[child].next_sibling)
            vec_push(level,
                     (struct descent){child, from, frame_labels_of(&builder->frames, child)});
    }
}

static void add_stacks_below(struct tree_builder *builder, const struct stack_tree *stacks,
                             uint32_t root)
{
    descent_list levels[2] = {0};
    vec_push(&levels[0], (struct descent){.node = root});
    for (int now = 0; levels[now].count; now = !now) {
        descend(builder, stacks, &levels[now], &levels[!now]);
        levels[now].count = 0;
    }
    vec_deinit(&levels[0]);
    vec_deinit(&levels[1]);
}

static void build_top_down(struct tree_builder *builder)
{
    const struct selection *selection = builder->selection;
    CLEANUP(stack_tree_deinit) struct stack_tree stacks;
    stack_tree_init(&stacks, selection->profile);
    // The traces that hang from each task or mark, as linked lists of indices from 1.
    CLEANUP(map_deinit) struct map lasts = {0};
    AUTO_FREE uint32_t *earlier = memory_zeroed(selection->traces.count + 1, sizeof *earlier);
    for (uint32_t number = 1; number <= selection->traces.count; number++) {
        const struct trace *trace = &selection->traces.items[number - 1];
        uint32_t root = mark_node(builder, task_node(builder, trace), trace);
        for (uint32_t node = root; node; node = builder->tree->items[node].parent)
            amount_add(&builder->tree->items[node].total, trace->amount);
        earlier[number] = (uint32_t)map_get(&lasts, root);
        map_set(&lasts, root, number);
    }
    for (size_t root = 0, root_count = builder->tree->count; root < root_count; root++) {
        stack_tree_clear(&stacks);
        for (uint64_t number = map_get(&lasts, root); number; number = earlier[number])
            stack_tree_add(&stacks, &selection->traces.items[number - 1]);
        stack_tree_sum(&stacks);
        add_stacks_below(builder, &stacks, (uint32_t)root);
    }
}

// A trace on its way from its innermost frame to its root.
struct ascent {
    const struct trace *trace;
    uint32_t node, next_stack;
    struct label_range range;
    bool has_started;
};

// Goes one level further down the tree. Returns false if there is none after that.
static bool ascend(struct tree_builder *builder, struct ascent *ascent)
{
    uint32_t from = ascent->node;
    while (ascent->node == from &&
           (ascent->range.start < ascent->range.end || ascent->next_stack)) {
        if (ascent->range.start < ascent->range.end) {
            ascent->node =
                child_of(builder, from, builder->frames.labels.items[ascent->range.start++]);
        } else {
            ascent->range = frame_labels_of(&builder->frames, ascent->next_stack);
            ascent->next_stack =
                builder->selection->profile->stacks.items[ascent->next_stack].caller;
        }
    }
    bool has_moved = ascent->node != from;
    if (!ascent->has_started)
        amount_add(&builder->tree->items[ascent->node].self, ascent->trace->amount);
    ascent->has_started = true;
    if (!has_moved)
        ascent->node = mark_node(builder, from, ascent->trace);
    if (ascent->node != from)
        amount_add(&builder->tree->items[ascent->node].total, ascent->trace->amount);
    return has_moved;
}

static void build_bottom_up(struct tree_builder *builder)
{
    VEC(struct ascent) ascents = {0};
    vec_each (trace, &builder->selection->traces) {
        uint32_t node = task_node(builder, trace);
        amount_add(&builder->tree->items[node].total, trace->amount);
        vec_push(&ascents, (struct ascent){trace, node, .next_stack = trace->stack});
    }
    while (ascents.count) {
        size_t kept = 0;
        vec_each (ascent, &ascents) {
            const struct tree_node *node = &builder->tree->items[ascent->node];
            if ((!ascent->has_started || node->total.weight >= builder->least_weight) &&
                ascend(builder, ascent))
                ascents.items[kept++] = *ascent;
        }
        ascents.count = kept;
    }
    vec_deinit(&ascents);
}

struct ranked_node {
    uint64_t weight;
    uint32_t node;
};

static int coldest_node_first(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->node, a->node);
}

static void finish_tree(struct tree_builder *builder)
{
    for (size_t kind = 0; kind < ARRAY_LENGTH(builder->children); kind++)
        map_deinit(&builder->children[kind]);
    frame_labels_deinit(&builder->frames);
    call_tree *tree = builder->tree;
    tree->items[0].total = builder->selection->total;
    VEC(struct ranked_node) ranked = {0};
    for (uint32_t node = 1; node < tree->count; node++) {
        uint64_t weight = tree->items[node].total.weight;
        if (weight >= builder->least_weight || !tree->items[node].parent)
            vec_push(&ranked, (struct ranked_node){weight, node});
    }
    vec_sort(&ranked, coldest_node_first);
    vec_each (entry, &ranked) {
        struct tree_node *node = &tree->items[entry->node];
        node->next_sibling = tree->items[node->parent].first_child;
        tree->items[node->parent].first_child = entry->node;
    }
    vec_deinit(&ranked);
}

void call_tree_build(call_tree *tree, const struct selection *selection, enum label_kind grouping,
                     enum tree_direction direction, uint64_t least_weight)
{
    vec_push(tree, (struct tree_node){0});
    struct tree_builder builder = {tree, selection, grouping, .least_weight = least_weight};
    frame_labels_init(&builder.frames, selection, grouping);
    (direction == TREE_TOP_DOWN ? build_top_down : build_bottom_up)(&builder);
    finish_tree(&builder);
}

void call_tree_build_around(call_tree *tree, const struct selection *selection,
                            struct label function, enum tree_direction direction)
{
    vec_push(tree, (struct tree_node){0});
    struct tree_builder builder = {.tree = tree, .selection = selection};
    label_list labels = {0};
    vec_each (trace, &selection->traces) {
        labels_of_frames(selection, trace, &labels);
        size_t at = 0;
        while (at < labels.count && labels.items[at].id != function.id)
            at++;
        if (at == labels.count)
            continue;
        uint32_t node = 0;
        labels.items[at] = function;
        for (size_t i = at; i < labels.count; i += direction == TREE_TOP_DOWN ? 1 : SIZE_MAX) {
            node = child_of(&builder, node, labels.items[i]);
            amount_add(&tree->items[node].total, trace->amount);
            if (i == labels.count - 1)
                amount_add(&tree->items[node].self, trace->amount);
        }
    }
    vec_deinit(&labels);
    finish_tree(&builder);
}
