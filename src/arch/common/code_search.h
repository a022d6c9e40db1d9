// A search reads on from one instruction along the paths of its code, for a limited distance.
#pragma once

#include "arch/common/arch.h"

enum { MOST_SEARCHED_INSTRUCTIONS = 256, MOST_WAITING_PATHS = 32 };

// Set `reader` and zero the rest.
struct code_search {
    struct code_reader *reader;
    struct buffer window;
    uint64_t window_start;
    uint64_t visited[2 * MOST_SEARCHED_INSTRUCTIONS]; // a hash set; 0 is a free slot
    size_t visited_count;
    bool is_partial; // some path was not followed to its end
};

void code_search_deinit(struct code_search *search);
// Gives the code from `pc` on. False if the search has been there, or can go no further.
bool code_search_visit(struct code_search *search, uint64_t pc, struct span *code);
