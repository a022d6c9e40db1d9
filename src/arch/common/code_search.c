#include "arch/common/code_search.h"

enum { WINDOW_SIZE = 512 };

void code_search_deinit(struct code_search *search)
{
    buffer_deinit(&search->window);
}

static bool read_at(struct code_search *search, uint64_t pc, struct span *code)
{
    uint64_t offset = pc - search->window_start;
    if (offset >= search->window.count || search->window.count - offset < LONGEST_INSTRUCTION) {
        search->window_start = pc;
        offset = 0;
        if (!search->reader->read(search->reader, pc, WINDOW_SIZE, &search->window)) {
            search->window.count = 0;
            return false;
        }
    }
    *code = (struct span){search->window.items + offset, search->window.count - offset};
    return true;
}

bool code_search_visit(struct code_search *search, uint64_t pc, struct span *code)
{
    size_t index = pc % ARRAY_LENGTH(search->visited);
    for (; search->visited[index]; index = (index + 1) % ARRAY_LENGTH(search->visited)) {
        if (search->visited[index] == pc)
            return false;
    }
    if (search->visited_count == MOST_SEARCHED_INSTRUCTIONS || !read_at(search, pc, code)) {
        search->is_partial = true;
        return false;
    }
    search->visited[index] = pc;
    search->visited_count++;
    return true;
}
