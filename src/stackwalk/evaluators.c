#include "stackwalk/evaluators.h"

#include "arch/host.h"

enum { LARGEST_PIECE = 1 << 20, IS_OTHER = 1, IS_PIECE };

struct extent {
    uint64_t start, size;
};

static bool find_extent(struct binary *binary, uint64_t address, struct extent *extent)
{
    return unwind_table_find_function(binary_unwind_table(binary, address), address, &extent->start,
                                      &extent->size);
}

// Only a function's own pieces jump into the middle of it.
static bool jumps_into(struct binary *binary, struct extent piece, struct extent function)
{
    AUTO_BUFFER code = {0};
    address_list targets = {0};
    if (binary_read_code(binary, piece.start, MIN(piece.size, LARGEST_PIECE), &code))
        arch_of_host()->guess_targets(buffer_span(&code), piece.start, &targets);
    size_t count = 0;
    vec_each (target, &targets)
        count += *target > function.start && *target - function.start < function.size;
    vec_deinit(&targets);
    return count > 1;
}

static bool is_evaluator(struct process_sites *sites, struct binary *binary, uint64_t evaluator,
                         uint64_t address)
{
    struct extent function, piece;
    if (!find_extent(binary, evaluator, &function) || !find_extent(binary, address, &piece))
        return false;
    if (piece.start == function.start)
        return true;
    if (!map_get(&sites->evaluator_pieces, piece.start))
        map_set(&sites->evaluator_pieces, piece.start,
                jumps_into(binary, piece, function) ? IS_PIECE : IS_OTHER);
    return map_get(&sites->evaluator_pieces, piece.start) == IS_PIECE;
}

bool evaluators_include(struct process_sites *sites, const struct vm *vm,
                        const struct vm_stack *stack, struct site *site)
{
    if (!site || site->binary != vm->binary)
        return false;
    if (!site->knows_evaluator)
        site->is_evaluator = is_evaluator(sites, site->binary, stack->evaluator - vm->bias,
                                          site->file_pc - site->is_return_address);
    site->knows_evaluator = true;
    return site->is_evaluator;
}
