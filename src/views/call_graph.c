#include "views/call_graph.h"

bool call_graph_init(struct call_graph *graph, const struct selection *selection)
{
    *graph = (struct call_graph){.selection = selection};
    return vec_push(&graph->frames, (struct call_frame){.is_innermost = true}) &&
           vec_push(&graph->nodes, (struct call_node){0});
}

void call_graph_deinit(struct call_graph *graph)
{
    vec_deinit(&graph->frames);
    vec_deinit(&graph->nodes);
    vec_deinit(&graph->path);
    map_deinit(&graph->first_frames);
    map_deinit(&graph->nodes_by_stack);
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
    if (!vec_reserve(&graph->frames, first + depth + 1))
        return 0;
    graph->frames.count += depth + 1;
    const struct profile_code *code = &profile->codes.items[profile->frames.items[frame].code];
    for (uint32_t level = depth + 1; level-- > 0; location = locations[location].caller)
        graph->frames.items[first + level] = (struct call_frame){
            .label = {LABEL_FUNCTION, level ? locations[location].function : code->function, level},
            .frame = frame,
            .location = location,
            .inline_depth = level,
            .is_innermost = level == depth,
            .category = (uint8_t)(level ? CATEGORY_INLINED : category_of(profile, code)),
        };
    return (uint32_t)first;
}

static uint32_t add_mark(struct call_graph *graph, enum stack_status status)
{
    struct call_frame mark = {{LABEL_STATUS, status, false}, .is_innermost = true};
    uint32_t frame = profile_append(&graph->frames, mark);
    uint32_t node = profile_append(&graph->nodes, (struct call_node){0, frame});
    map_set(&graph->nodes_by_stack, map_pair_key(status, 0), node);
    return node;
}

uint32_t call_graph_add(struct call_graph *graph, uint32_t stack, unsigned end)
{
    const struct profile_stack *stacks = graph->selection->profile->stacks.items;
    enum stack_status status = stack_status_of(end);
    uint32_t node;
    graph->path.count = 0;
    for (;
         !(node = (uint32_t)map_get(&graph->nodes_by_stack, map_pair_key(status, stack))) && stack;
         stack = stacks[stack].caller)
        vec_push(&graph->path, stack);
    if (!node && status != STACK_COMPLETE)
        node = add_mark(graph, status);
    while (graph->path.count) {
        stack = graph->path.items[--graph->path.count];
        uint32_t frame = (uint32_t)map_get(&graph->first_frames, stacks[stack].frame);
        if (!frame) {
            frame = add_frames(graph, stacks[stack].frame);
            map_set(&graph->first_frames, stacks[stack].frame, frame);
        }
        do
            node = profile_append(&graph->nodes, (struct call_node){node, frame});
        while (!graph->frames.items[frame++].is_innermost);
        map_set(&graph->nodes_by_stack, map_pair_key(status, stack), node);
    }
    return node;
}
