// A call graph holds stacks as other tools want them: an inlined call is a frame of its own, and a
// stack that is not complete starts with a mark. Only what is asked for is built. Row 0 of both
// tables is "none".
#pragma once

#include "views/category.h"
#include "views/labels.h"

struct call_frame {
    struct label label; // a function, or the mark
    uint32_t frame;     // the profile's, which inlined calls share with their host; 0 for a mark
    uint32_t location;
    uint32_t inline_depth;
    bool is_innermost; // of those that share the frame
    uint8_t category;  // an inlined call has that of the code that it runs in
};

struct call_node {
    uint32_t caller; // an earlier node
    uint32_t frame;
};

struct call_graph {
    const struct selection *selection;
    VEC(struct call_frame) frames; // those that share a frame are together, outermost first
    VEC(struct call_node) nodes;
    uint32_t *first_frames;   // by the profile's frame
    uint32_t *complete_nodes; // by stack
    struct map marked_nodes;  // by status and stack
    VEC(uint32_t) path;
};

void call_graph_init(struct call_graph *graph, const struct selection *selection);
void call_graph_deinit(struct call_graph *graph);
// The innermost node of a sample's stack.
uint32_t call_graph_add(struct call_graph *graph, uint32_t stack, unsigned end);
