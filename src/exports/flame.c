#include "exports/flame.h"

void flame_deinit(struct flame *flame)
{
    vec_deinit(&flame->nodes);
    interner_deinit(&flame->names);
    map_deinit(&flame->children);
}

static uint32_t child_of(struct flame *flame, uint32_t parent, uint32_t name)
{
    uint32_t child = (uint32_t)map_get(&flame->children, map_pair_key(parent, name));
    if (!child) {
        child = profile_append(&flame->nodes, (struct flame_node){.parent = parent, .name = name});
        map_set(&flame->children, map_pair_key(parent, name), child);
    }
    return child;
}

static void add_graph(struct flame *flame, const struct call_graph *graph, struct amount *totals,
                      enum flame_side side)
{
    AUTO_FREE uint32_t *names = memory_zeroed(graph->frames.count, sizeof *names);
    AUTO_FREE uint32_t *places = memory_zeroed(graph->nodes.count, sizeof *places);
    CLEANUP(label_text_deinit) struct label_text text = {0};
    for (size_t id = 1; id < graph->frames.count; id++) {
        label_describe(graph->selection, graph->frames.items[id].label, &text);
        names[id] = interner_add(&flame->names, buffer_span(&text.name));
    }
    for (size_t id = graph->nodes.count; --id > 0;)
        amount_add(&totals[graph->nodes.items[id].caller], totals[id]);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const struct call_node *call = &graph->nodes.items[id];
        places[id] = id ? child_of(flame, places[call->caller], names[call->frame]) : 0;
        struct flame_node *node = &flame->nodes.items[places[id]];
        amount_add(&node->totals[side], totals[id]);
        const struct call_frame *frame = &graph->frames.items[call->frame];
        if (side == FLAME_NEW)
            node->by_category[frame->inline_depth ? CATEGORY_INLINED : frame->category] +=
                totals[id].weight;
    }
}

void flame_add(struct flame *flame, const struct selection *selection, enum flame_side side)
{
    CLEANUP(call_graph_deinit) struct call_graph graph;
    call_graph_init(&graph, selection);
    if (!flame->nodes.count)
        vec_push(&flame->nodes, (struct flame_node){0});
    vec_each (trace, &selection->traces)
        call_graph_add(&graph, trace->stack, trace->end);
    AUTO_FREE struct amount *totals = memory_zeroed(graph.nodes.count, sizeof *totals);
    vec_each (trace, &selection->traces)
        amount_add(&totals[call_graph_add(&graph, trace->stack, trace->end)], trace->amount);
    add_graph(flame, &graph, totals, side);
}
