#include "process/moved_code.h"

enum { HUGE_PAGE = 2 << 20, COMPARED_SIZE = 256 };

// A library may have been unloaded, and no event says so. So its code has to be seen to be there.
static bool holds_its_code(const struct binary *binary, struct remote_memory *memory,
                           uint64_t address, uint64_t bias)
{
    vec_each (segment, &binary->module->file->segments) {
        if (segment->p_type == PT_INTERP)
            return true;
    }
    AUTO_BUFFER live = {0}, stored = {0};
    return binary->module->file->header.e_type == ET_EXEC ||
           (remote_memory_read(memory, address, COMPARED_SIZE, &live) == READ_DONE &&
            binary_read_code(binary, address - bias, COMPARED_SIZE, &stored) &&
            span_same(buffer_span(&live), buffer_span(&stored)));
}

static bool give_back(struct mapping *moved, const struct mapping *neighbour,
                      struct remote_memory *memory)
{
    struct binary *binary = neighbour->binary;
    if (!binary || !binary->module ||
        (neighbour->end != moved->start && neighbour->start != moved->end))
        return false;
    uint64_t bias = mapping_bias(neighbour),
             middle = moved->start + (moved->end - moved->start) / 2;
    if (!elf_file_holds_code(binary->module->file, middle - bias) ||
        !holds_its_code(binary, memory, middle, bias))
        return false;
    moved->binary = binary;
    moved->file_offset = neighbour->file_offset + (moved->start - neighbour->start);
    moved->is_shared = false;
    return true;
}

void moved_code_reclaim(struct mappings *mappings, struct remote_memory *memory, uint64_t address)
{
    const struct mapping *found = mappings_find(mappings, address);
    if (!found || found->binary || (found->start | found->end) % HUGE_PAGE)
        return;
    struct mapping *all = mappings->sorted.items, *moved = &all[found - all];
    mappings->version +=
        (moved > all && give_back(moved, moved - 1, memory)) ||
        (moved < vec_last(&mappings->sorted) && give_back(moved, moved + 1, memory));
}
