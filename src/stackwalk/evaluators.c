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
                         bool has_pieces, uint64_t address)
{
    struct extent function, piece;
    if (!find_extent(binary, evaluator, &function) || !find_extent(binary, address, &piece))
        return false;
    if (piece.start == function.start || !has_pieces)
        return piece.start == function.start;
    if (!map_get(&sites->evaluator_pieces, piece.start))
        map_set(&sites->evaluator_pieces, piece.start,
                jumps_into(binary, piece, function) ? IS_PIECE : IS_OTHER);
    return map_get(&sites->evaluator_pieces, piece.start) == IS_PIECE;
}

static bool is_in_evaluator(struct process_sites *sites, const struct vm *vm,
                            const struct vm_stack *stack, struct site *site)
{
    if (!site || site->binary != vm->binary)
        return false;
    if (!site->knows_evaluator)
        site->is_evaluator =
            is_evaluator(sites, site->binary, stack->evaluator - vm->bias,
                         !stack->evaluator_is_assembly, site->file_pc - site->is_return_address);
    site->knows_evaluator = true;
    return site->is_evaluator;
}

static struct site *site_at(const struct walk *walk, size_t index)
{
    struct code_site *site = index < walk->frames.count ? walk->frames.items[index].site : NULL;
    return site ? site_of(site) : NULL;
}

// A library may have a JIT too, as for regular expressions.
static bool is_compiled_by(const struct process *process, uint8_t tag, const struct site *site)
{
    if (!site || site->binary || site->base.vm_tag)
        return site && !site->binary && site->base.vm_tag == tag;
    const struct mapping *mapping = mappings_find(&process->mappings, site_address(site));
    return mapping && mapping->is_shared && process_vm(process, tag)->runtime->traits & SHARES_CODE;
}

// The index of the first frame from `index` on that is not in generated code.
static size_t skip_generated(const struct walk *walk, size_t index)
{
    while (site_at(walk, index) && !site_at(walk, index)->binary)
        index++;
    return index;
}

// Returns the index of the outermost frame that is one with the frame at `index`, or SIZE_MAX if
// that does not run the VM's frames.
static size_t find_outer_end(struct walk *walk, struct process_sites *sites, uint8_t tag,
                             const struct vm_stack *stack, size_t index)
{
    const struct vm *vm = process_vm(sites->process, tag);
    struct site *site = site_at(walk, index);
    if (is_in_evaluator(sites, vm, stack, site))
        return site->base.runs_no_frames ? SIZE_MAX : index;
    bool is_compiled = is_compiled_by(sites->process, tag, site);
    if (!stack->evaluator_calls_out)
        return is_compiled ? index : SIZE_MAX;
    if (!is_compiled)
        return site && site->binary == vm->binary &&
                       is_in_evaluator(sites, vm, stack, site_at(walk, index + 1))
                   ? index + 1
                   : SIZE_MAX;
    index = skip_generated(walk, index);
    for (; site_at(walk, index) && site_at(walk, index)->binary == vm->binary; index++) {
        if (is_in_evaluator(sites, vm, stack, site_at(walk, index)))
            return index;
    }
    return index == walk->frames.count ? index - 1 : SIZE_MAX;
}

void evaluators_find(struct walk *walk, struct process_sites *sites, uint8_t tag,
                     const struct vm_stack *stack, index_list *evaluators)
{
    size_t kept = 0;
    for (size_t i = 0; i < walk->frames.count; i++) {
        struct walked_frame frame = walk->frames.items[i];
        size_t end = find_outer_end(walk, sites, tag, stack, i);
        if (end != SIZE_MAX) {
            frame.is_compiled = !site_of(frame.site)->binary;
            frame.has_called_back = evaluators->count;
            vec_push(evaluators, kept);
            i = end;
        }
        walk->frames.items[kept++] = frame;
    }
    walk->frames.count = kept;
}

bool evaluators_are_announced(const struct walk *walk, const struct process *process, uint8_t tag)
{
    for (size_t i = 0; i < walk->frames.count; i++) {
        const struct site *site = site_at(walk, i);
        if (site && site->function && is_compiled_by(process, tag, site))
            return true;
    }
    return false;
}
