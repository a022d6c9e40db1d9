#include "views/call_graph.h"

void call_graph_init(struct call_graph *graph, const struct selection *selection)
{
    *graph = (struct call_graph){.selection = selection};
    graph->first_frames = memory_zeroed(selection->profile->frames.count, sizeof(uint32_t));
    graph->complete_nodes = memory_zeroed(selection->profile->stacks.count, sizeof(uint32_t));
    vec_push(&graph->frames, (struct call_frame){.is_innermost = true});
    vec_push(&graph->nodes, (struct call_node){0});
}

void call_graph_deinit(struct call_graph *graph)
{
    vec_deinit(&graph->frames);
    vec_deinit(&graph->nodes);
    vec_deinit(&graph->path);
    free(graph->first_frames);
    free(graph->complete_nodes);
    map_deinit(&graph->marked_nodes);
}

static uint32_t find_node(const struct call_graph *graph, enum stack_status status, uint32_t stack)
{
    return status == STACK_COMPLETE
               ? graph->complete_nodes[stack]
               : (uint32_t)map_get(&graph->marked_nodes, map_pair_key(status, stack));
}

static void keep_node(struct call_graph *graph, enum stack_status status, uint32_t stack,
                      uint32_t node)
{
    if (status == STACK_COMPLETE)
        graph->complete_nodes[stack] = node;
    else
        map_set(&graph->marked_nodes, map_pair_key(status, stack), node);
}

static uint32_t add_frames(struct call_graph *graph, uint32_t frame)
{
    const struct profile *profile = graph->selection->profile;
    const struct profile_location *locations = profile->locations.items;
    uint32_t location = profile->frames.items[frame].location, depth = 0;
    while (graph->selection->folds_inlines && locations[location].caller)
        location = locations[location].caller;
    for (uint32_t id = location; locations[id].caller; id = locations[id].caller)
        depth++;
    size_t first = graph->frames.count;
    vec_reserve(&graph->frames, first + depth + 1);
    graph->frames.count += depth + 1;
    const struct profile_code *code = &profile->codes.items[profile->frames.items[frame].code];
    for (uint32_t level = depth + 1; level-- > 0; location = locations[location].caller)
        graph->frames.items[first + level] = (struct call_frame){
            .label = {LABEL_FUNCTION, level ? locations[location].function : code->function, level},
            .frame = frame,
            .location = location,
            .inline_depth = level,
            .is_innermost = level == depth,
            .category = (uint8_t)category_of(profile, code),
        };
    return (uint32_t)first;
}

static uint32_t add_mark(struct call_graph *graph, enum stack_status status)
{
    struct call_frame mark = {{LABEL_STATUS, status, false}, .is_innermost = true};
    uint32_t frame = profile_append(&graph->frames, mark);
    uint32_t node = profile_append(&graph->nodes, (struct call_node){0, frame});
    keep_node(graph, status, 0, node);
    return node;
}

uint32_t call_graph_add(struct call_graph *graph, uint32_t stack, unsigned end)
{
    const struct profile_stack *stacks = graph->selection->profile->stacks.items;
    enum stack_status status = stack_status_of(end);
    uint32_t node;
    graph->path.count = 0;
    for (; !(node = find_node(graph, status, stack)) && stack; stack = stacks[stack].caller)
        vec_push(&graph->path, stack);
    if (!node && status != STACK_COMPLETE)
        node = add_mark(graph, status);
    while (graph->path.count) {
        stack = graph->path.items[--graph->path.count];
        uint32_t *first = &graph->first_frames[stacks[stack].frame];
        *first = *first ? *first : add_frames(graph, stacks[stack].frame);
        uint32_t frame = *first;
        do
            node = profile_append(&graph->nodes, (struct call_node){node, frame});
        while (!graph->frames.items[frame++].is_innermost);
        keep_node(graph, status, stack, node);
    }
    return node;
}
