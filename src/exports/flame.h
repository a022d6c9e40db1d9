// A flame graph is a tree of calls merged by name. It may hold two profiles, and is drawn as SVG.
#pragma once

#include "views/call_graph.h"

#include <stdio.h>

enum flame_side { FLAME_NEW, FLAME_OLD };

struct flame_node {
    uint32_t parent, name;
    struct amount totals[2];              // by side
    uint64_t by_category[CATEGORY_COUNT]; // the new side's weight
};

// All zeros is an empty one. Node 0 is the root.
struct flame {
    VEC(struct flame_node) nodes;
    struct interner names;
    struct map children;
};

void flame_deinit(struct flame *flame);
void flame_add(struct flame *flame, const struct selection *selection, enum flame_side side);

struct flame_style {
    struct span title;
    // Colours then show the change from the old side, which counts `old_scale` times.
    bool is_differential;
    double old_scale;
};

void flame_write_svg(FILE *stream, const struct flame *flame, struct flame_style style);
