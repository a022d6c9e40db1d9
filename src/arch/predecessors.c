#include "arch/predecessors.h"

enum { LONGEST_ENTRY_CHECK = 48 };

// How control can reach one piece.
struct arrival {
    uint32_t from; // a piece, if there is just one way
    uint32_t ways;
    bool is_sampled;
    bool has_run; // there is a sample here, or on the straight path to here
};

struct flow {
    code_pieces pieces;
    struct arrival *arrivals; // by piece
    uint64_t address, size;
    bool has_computed_jump;
};

// NULL unless a piece starts there.
static struct arrival *arrival_at(const struct flow *flow, uint64_t offset)
{
    size_t count = offset < flow->size ? vec_count_up_to(&flow->pieces, offset, offset) : 0;
    return count && flow->pieces.items[count - 1].offset == offset ? &flow->arrivals[count - 1]
                                                                   : NULL;
}

static void add_way(struct arrival *arrival, size_t from)
{
    arrival->from = (uint32_t)from;
    arrival->ways++;
}

// For a way in from other code.
static void add_unknown_way(struct arrival *arrival)
{
    arrival->ways += 2;
}

static void add_jumps(struct flow *flow)
{
    for (size_t i = 0; i < flow->pieces.count; i++) {
        const struct instruction *instruction = &flow->pieces.items[i].instruction;
        flow->has_computed_jump |=
            instruction->kind == INSTRUCTION_JUMP && !instruction->target && !instruction->slot;
        struct arrival *target =
            instruction->target ? arrival_at(flow, instruction->target - flow->address) : NULL;
        if (target && instruction->kind == INSTRUCTION_CALL)
            add_unknown_way(target);
        else if (target)
            add_way(target, i);
    }
}

// A method may begin by checking its receiver and leaving if that is wrong. Callers that know the
// receiver enter after the check.
static void add_second_entry(struct flow *flow)
{
    const struct code_piece *pieces = flow->pieces.items;
    size_t next = 0;
    while (next < flow->pieces.count && pieces[next].offset < LONGEST_ENTRY_CHECK &&
           pieces[next].instruction.kind == INSTRUCTION_PLAIN)
        next++;
    if (next == flow->pieces.count || pieces[next].instruction.kind != INSTRUCTION_BRANCH ||
        pieces[next].instruction.target - flow->address < flow->size)
        return;
    while (++next < flow->pieces.count && pieces[next].instruction.traits & IS_PADDING)
        continue;
    if (next < flow->pieces.count)
        add_unknown_way(&flow->arrivals[next]);
}

static void add_falls(struct flow *flow)
{
    for (size_t i = 0; i + 1 < flow->pieces.count; i++) {
        const struct code_piece *piece = &flow->pieces.items[i];
        struct arrival *here = &flow->arrivals[i], *next = here + 1;
        bool is_unreached_padding = piece->instruction.traits & IS_PADDING && !here->ways;
        if (piece->is_data || is_unreached_padding || instruction_ends_block(&piece->instruction))
            continue;
        next->has_run |= here->has_run;
        if (piece->instruction.kind == INSTRUCTION_CALL)
            add_unknown_way(next);
        else
            add_way(next, i);
    }
}

// A table of jumps may lead anywhere, so with one, samples must show that the predecessor runs.
static bool has_one_way(const struct flow *flow, const struct arrival *arrival)
{
    return arrival->ways == 1 &&
           (!flow->has_computed_jump || flow->arrivals[arrival->from].has_run);
}

static const struct code_piece *find_finished(const struct flow *flow, size_t index)
{
    const struct code_piece *pieces = flow->pieces.items;
    if (pieces[index].instruction.traits & IS_INTERRUPTIBLE ||
        !has_one_way(flow, &flow->arrivals[index]))
        return NULL;
    uint32_t from = flow->arrivals[index].from;
    const struct arrival *branch = &flow->arrivals[from];
    bool is_fused = pieces[from].instruction.kind == INSTRUCTION_BRANCH && branch->ways == 1 &&
                    pieces[branch->from].instruction.traits & IS_COMPARISON;
    return &pieces[is_fused ? branch->from : from];
}

void predecessors_find(const struct arch *arch, struct span code, uint64_t address,
                       const code_offsets *sampled, predecessor_list *found)
{
    found->count = 0;
    if (!sampled->count || !code.size || code.size > LARGEST_EXAMINED_CODE)
        return;
    struct flow flow = {.address = address, .size = code.size};
    disassembly_split(arch, code, address, sampled, &flow.pieces);
    flow.arrivals = memory_zeroed(flow.pieces.count, sizeof *flow.arrivals);
    vec_each (offset, sampled) {
        struct arrival *arrival = arrival_at(&flow, *offset);
        if (arrival)
            arrival->is_sampled = arrival->has_run = true;
    }
    add_unknown_way(flow.arrivals);
    add_second_entry(&flow);
    add_jumps(&flow);
    add_falls(&flow);
    for (size_t i = 0; i < flow.pieces.count; i++) {
        const struct code_piece *finished =
            flow.arrivals[i].is_sampled ? find_finished(&flow, i) : NULL;
        if (finished)
            vec_push(found, (struct predecessor){flow.pieces.items[i].offset, finished->offset,
                                                 finished->instruction.traits & IS_SYSTEM_CALL});
    }
    free(flow.arrivals);
    vec_deinit(&flow.pieces);
}
