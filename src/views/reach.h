// A runtime's reach is how much of its time has a frame in its language. Its time is the samples
// that pass through its code, so a program that only links an interpreter gives it next to none.
#pragma once

#include "views/selection.h"

struct reach {
    const struct runtime *runtime;
    uint64_t samples, reached;
    uint64_t unseen; // those in which its interpreter runs the program, but no frame says what
};

typedef VEC(struct reach) reach_list;

// Lists the runtimes that have samples, the busiest first. The selection has all frames.
void reach_measure(reach_list *reaches, const struct selection *selection);
// The runtime whose own executable or library the module is, or NULL.
const struct runtime *reach_owner(const struct language *language, uint32_t module);
