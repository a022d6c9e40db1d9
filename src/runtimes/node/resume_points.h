// Early releases of Node 24 keep no table of positions for Maglev's code. But at each call and each
// check, that code says which frames the interpreter would resume with. This function makes a
// table from those. Between two such points, it gives only what both have in common.
#pragma once

#include "runtimes/node/heap.h"
#include "runtimes/node/positions.h"

// `data` is the code's deoptimisation data. Both lists are left empty if it is not understood.
void resume_points_make_table(struct v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                              position_table *table, inlined_functions *calls);
