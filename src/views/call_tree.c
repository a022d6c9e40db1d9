#include "views/call_tree.h"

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

// Where a stack led when it last hung from `root`, which is 1 more than that node.
struct memo {
    uint32_t root, node;
};

static void build_top_down(struct tree_builder *builder)
{
    const struct profile *profile = builder->selection->profile;
    AUTO_FREE struct memo *memos = memory_zeroed(profile->stacks.count, sizeof *memos);
    if (!memos)
        return;
    call_tree *tree = builder->tree;
    VEC(uint32_t) path = {0};
    vec_each (trace, &builder->selection->traces) {
        uint32_t root = mark_node(builder, task_node(builder, trace), trace), stack = trace->stack;
        for (; stack && memos[stack].root != root + 1; stack = profile->stacks.items[stack].caller)
            vec_push(&path, stack);
        uint32_t node = stack ? memos[stack].node : root;
        while (path.count) {
            stack = path.items[--path.count];
            struct label_range range = frame_labels_of(&builder->frames, stack);
            while (range.end > range.start)
                node = child_of(builder, node, builder->frames.labels.items[--range.end]);
            memos[stack] = (struct memo){root + 1, node};
        }
        amount_add(&tree->items[node].self, trace->amount);
    }
    vec_deinit(&path);
    for (size_t node = tree->count; node-- > 1;) {
        struct tree_node *child = &tree->items[node];
        amount_add(&child->total, child->self);
        amount_add(&tree->items[child->parent].total, child->total);
    }
}

// A trace on its way from its innermost frame to its root.
struct climber {
    const struct trace *trace;
    uint32_t node, next_stack;
    struct label_range range;
    bool has_started;
};

// Goes one level further down the tree. Returns false if there is none after that.
static bool climb(struct tree_builder *builder, struct climber *climber)
{
    uint32_t from = climber->node;
    while (climber->node == from &&
           (climber->range.start < climber->range.end || climber->next_stack)) {
        if (climber->range.start < climber->range.end) {
            climber->node =
                child_of(builder, from, builder->frames.labels.items[climber->range.start++]);
        } else {
            climber->range = frame_labels_of(&builder->frames, climber->next_stack);
            climber->next_stack =
                builder->selection->profile->stacks.items[climber->next_stack].caller;
        }
    }
    bool has_moved = climber->node != from;
    if (!climber->has_started)
        amount_add(&builder->tree->items[climber->node].self, climber->trace->amount);
    climber->has_started = true;
    if (!has_moved)
        climber->node = mark_node(builder, from, climber->trace);
    if (climber->node != from)
        amount_add(&builder->tree->items[climber->node].total, climber->trace->amount);
    return has_moved;
}

// The whole tree can be far larger than the profile. Built a level at a time, it stops where it
// has become too cold.
static void build_bottom_up(struct tree_builder *builder)
{
    VEC(struct climber) climbers = {0};
    vec_each (trace, &builder->selection->traces) {
        uint32_t node = task_node(builder, trace);
        amount_add(&builder->tree->items[node].total, trace->amount);
        vec_push(&climbers, (struct climber){trace, node, .next_stack = trace->stack});
    }
    while (climbers.count) {
        size_t kept = 0;
        vec_each (climber, &climbers) {
            const struct tree_node *node = &builder->tree->items[climber->node];
            if ((!climber->has_started || node->total.weight >= builder->least_weight) &&
                climb(builder, climber))
                climbers.items[kept++] = *climber;
        }
        climbers.count = kept;
    }
    vec_deinit(&climbers);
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
    if (!vec_push(tree, (struct tree_node){0}))
        return;
    struct tree_builder builder = {tree, selection, grouping, .least_weight = least_weight};
    if (frame_labels_init(&builder.frames, selection, grouping))
        (direction == TREE_TOP_DOWN ? build_top_down : build_bottom_up)(&builder);
    finish_tree(&builder);
}

void call_tree_build_around(call_tree *tree, const struct selection *selection,
                            struct label function, enum tree_direction direction)
{
    if (!vec_push(tree, (struct tree_node){0}))
        return;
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
