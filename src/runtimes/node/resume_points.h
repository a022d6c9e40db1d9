// At each call and each check, Maglev's code says which frames the interpreter would resume with.
// These functions use that where its table of positions falls short. `data` is the code's
// deoptimisation data. They change nothing if they do not understand it.
#pragma once

#include "runtimes/node/heap.h"
#include "runtimes/node/positions.h"

// Early releases of Node 24 keep no table. Between two points, this one gives only what both have
// in common.
void resume_points_make_table(struct v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                              position_table *table, inlined_functions *calls);
// Once Maglev has copied a loop's first turn, it gives the rest the position of the loop itself.
// This puts the calls in such a loop, inlined or not, back in their places.
void resume_points_correct_calls(struct v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                                 position_table *table, inlined_functions *calls);
