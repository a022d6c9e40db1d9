#include "views/tally.h"

static int hottest_row_first(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    if (a->self.weight != b->self.weight)
        return COMPARE(b->self.weight, a->self.weight);
    if (a->total.weight != b->total.weight)
        return COMPARE(b->total.weight, a->total.weight);
    return COMPARE(a->label.id, b->label.id);
}

void tally_build(tally *rows, const struct selection *selection, enum label_kind grouping)
{
    CLEANUP(map_deinit) struct map positions = {0};
    label_list labels = {0};
    for (size_t index = 0; index < selection->traces.count; index++) {
        const struct trace *trace = &selection->traces.items[index];
        labels.count = 0;
        if (label_kind_is_task(grouping))
            vec_push(&labels, label_of_task(selection, trace, grouping));
        else
            labels_of_frames(selection, trace, grouping, &labels);
        vec_each (label, &labels) {
            uint64_t position = map_get(&positions, label_key(*label));
            if (!position && vec_push(rows, (struct tally_row){*label, .last_trace = SIZE_MAX}))
                map_set(&positions, label_key(*label), position = rows->count);
            if (!position)
                continue;
            struct tally_row *row = &rows->items[position - 1];
            if (row->last_trace != index)
                amount_add(&row->total, trace->amount);
            row->last_trace = index;
            row->label.is_inlined |= label->is_inlined;
            if (label == vec_last(&labels))
                amount_add(&row->self, trace->amount);
        }
    }
    vec_deinit(&labels);
    vec_sort(rows, hottest_row_first);
}

struct tree_builder {
    call_tree *tree;
    struct map children[2 * (LABEL_STATUS + 1)]; // by kind and by is_inlined
    struct amount amount;
    uint32_t node;
};

static void descend(struct tree_builder *builder, struct label label)
{
    struct map *children = &builder->children[2 * label.kind + label.is_inlined];
    uint64_t key = map_pair_key(builder->node, label.id);
    uint32_t child = (uint32_t)map_get(children, key);
    if (!child) {
        child = profile_append(builder->tree, (struct tree_node){label, .parent = builder->node});
        map_set(children, key, child);
    }
    builder->node = child;
    amount_add(&builder->tree->items[child].total, builder->amount);
}

static void add_frames(struct tree_builder *builder, const label_list *labels,
                       enum stack_status status, enum tree_direction direction)
{
    struct label marker = {LABEL_STATUS, status, false};
    uint32_t innermost = builder->node;
    if (direction == TREE_TOP_DOWN && status != STACK_COMPLETE)
        descend(builder, marker);
    for (size_t step = 0; step < labels->count; step++) {
        size_t index = direction == TREE_TOP_DOWN ? step : labels->count - 1 - step;
        descend(builder, labels->items[index]);
        if (index == labels->count - 1)
            innermost = builder->node;
    }
    if (direction == TREE_BOTTOM_UP && status != STACK_COMPLETE)
        descend(builder, marker);
    amount_add(&builder->tree->items[innermost].self, builder->amount);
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
    call_tree *tree = builder->tree;
    VEC(struct ranked_node) ranked = {0};
    for (uint32_t node = 1; node < tree->count; node++)
        vec_push(&ranked, (struct ranked_node){tree->items[node].total.weight, node});
    vec_sort(&ranked, coldest_node_first);
    vec_each (entry, &ranked) {
        struct tree_node *node = &tree->items[entry->node];
        node->next_sibling = tree->items[node->parent].first_child;
        tree->items[node->parent].first_child = entry->node;
    }
    vec_deinit(&ranked);
}

void call_tree_build(call_tree *tree, const struct selection *selection, enum label_kind grouping,
                     enum tree_direction direction)
{
    if (!vec_push(tree, (struct tree_node){.total = selection->total}))
        return;
    struct tree_builder builder = {.tree = tree};
    label_list labels = {0};
    vec_each (trace, &selection->traces) {
        builder.node = 0;
        builder.amount = trace->amount;
        if (label_kind_is_task(grouping))
            descend(&builder, label_of_task(selection, trace, grouping));
        labels_of_frames(selection, trace, grouping, &labels);
        add_frames(&builder, &labels, stack_status_of(trace->end), direction);
    }
    vec_deinit(&labels);
    finish_tree(&builder);
}

void call_tree_build_around(call_tree *tree, const struct selection *selection,
                            struct label function, enum tree_direction direction)
{
    if (!vec_push(tree, (struct tree_node){.total = selection->total}))
        return;
    struct tree_builder builder = {.tree = tree};
    label_list labels = {0};
    vec_each (trace, &selection->traces) {
        labels_of_frames(selection, trace, LABEL_FUNCTION, &labels);
        size_t at = 0;
        while (at < labels.count && labels.items[at].id != function.id)
            at++;
        if (at == labels.count)
            continue;
        builder.node = 0;
        builder.amount = trace->amount;
        labels.items[at] = function;
        for (size_t i = at; i < labels.count; i += direction == TREE_TOP_DOWN ? 1 : SIZE_MAX) {
            descend(&builder, labels.items[i]);
            if (i == labels.count - 1)
                amount_add(&tree->items[builder.node].self, trace->amount);
        }
    }
    vec_deinit(&labels);
    finish_tree(&builder);
}
