// A large profile has tens of megabytes of sampled code, so this decodes it in one straight pass.
// Data among the instructions can mislead that only briefly, since decoding soon falls into step.
#include "arch/predecessors.h"

enum { LONGEST_ENTRY_CHECK = 48, MANY_WAYS = 2 };

// What is known of one byte of the code.
struct place {
    uint32_t from;        // the instruction that leads here, if there is just one way
    uint8_t ways;         // up to MANY_WAYS
    uint8_t kind, traits; // of the instruction that starts here
    bool is_sampled : 1;
    bool has_run : 1; // there is a sample here, or on the straight path to here
};

struct flow {
    const struct arch *arch;
    struct span code;
    uint64_t address;
    struct place *places; // one more than there are bytes
    bool has_unseen_jumps;
    bool is_in_entry_check, is_at_second_entry;
};

static void add_way(struct place *place, size_t from)
{
    place->from = (uint32_t)from;
    place->ways = place->ways ? MANY_WAYS : 1;
}

// What would overlap an instruction that was seen to run is data.
static bool decode(const struct flow *flow, size_t offset, struct instruction *instruction)
{
    struct span rest = {flow->code.data + offset, flow->code.size - offset};
    if (arch_is_at_zeros(flow->arch, rest) ||
        !flow->arch->decode(rest, flow->address + offset, instruction))
        return false;
    for (size_t i = 1; i < instruction->size; i++) {
        if (flow->places[offset + i].is_sampled)
            return false;
    }
    return true;
}

// A method may begin by checking its receiver and leaving if that is wrong. Callers that know the
// receiver enter after the check and its padding.
static void follow_entry_check(struct flow *flow, size_t offset,
                               const struct instruction *instruction)
{
    if (flow->is_at_second_entry)
        flow->places[offset].ways = MANY_WAYS;
    flow->is_at_second_entry &= (instruction->traits & IS_PADDING) != 0;
    if (!flow->is_in_entry_check || instruction->kind == INSTRUCTION_PLAIN)
        return;
    flow->is_in_entry_check = false;
    flow->is_at_second_entry = offset < LONGEST_ENTRY_CHECK &&
                               instruction->kind == INSTRUCTION_BRANCH &&
                               instruction->target - flow->address >= flow->code.size;
}

static void add_instruction(struct flow *flow, size_t offset, const struct instruction *instruction)
{
    struct place *here = &flow->places[offset], *next = here + instruction->size;
    bool is_call = instruction->kind == INSTRUCTION_CALL;
    here->kind = (uint8_t)instruction->kind;
    here->traits = instruction->traits;
    flow->has_unseen_jumps |=
        instruction->kind == INSTRUCTION_JUMP && !instruction->target && !instruction->slot;
    uint64_t target = instruction->target - flow->address;
    if (instruction->target && target < flow->code.size) {
        add_way(&flow->places[target], offset);
        if (is_call)
            flow->places[target].ways = MANY_WAYS;
    }
    bool is_unreached_padding = instruction->traits & IS_PADDING && !here->ways;
    if (is_unreached_padding || instruction_ends_block(instruction))
        return;
    next->has_run |= here->has_run;
    add_way(next, offset);
    if (is_call)
        next->ways = MANY_WAYS;
}

// Jumps through a table, or from code that is not at hand, may lead anywhere. Samples must then
// show that the predecessor runs.
static bool has_one_way(const struct flow *flow, const struct place *place)
{
    return place->ways == 1 && (!flow->has_unseen_jumps || flow->places[place->from].has_run);
}

static void add_predecessor(const struct flow *flow, uint32_t offset, predecessor_list *found)
{
    const struct place *places = flow->places;
    if (places[offset].traits & IS_INTERRUPTIBLE || !has_one_way(flow, &places[offset]))
        return;
    uint32_t from = places[offset].from;
    if (places[from].kind == INSTRUCTION_BRANCH && places[from].ways == 1 &&
        places[places[from].from].traits & IS_COMPARISON)
        from = places[from].from;
    vec_push(found, (struct predecessor){offset, from, places[from].traits & IS_SYSTEM_CALL});
}

void predecessors_find(const struct arch *arch, const struct sampled_code *code,
                       predecessor_list *found)
{
    size_t size = code->bytes.size;
    found->count = 0;
    if (!code->offsets.count || !size || size > LARGEST_EXAMINED_CODE)
        return;
    AUTO_FREE struct place *places = memory_zeroed(size + 1, sizeof *places);
    struct flow flow = {arch, code->bytes, code->address, places, code->is_fragment, true, false};
    places[0].ways = MANY_WAYS;
    vec_each (offset, &code->offsets) {
        if (*offset < size)
            places[*offset].is_sampled = places[*offset].has_run = true;
    }
    for (size_t offset = 0; offset < size;) {
        struct instruction instruction;
        if (!decode(&flow, offset, &instruction)) {
            offset++;
            continue;
        }
        follow_entry_check(&flow, offset, &instruction);
        add_instruction(&flow, offset, &instruction);
        offset += instruction.size;
    }
    for (uint32_t offset = 0; offset < size; offset++) {
        if (places[offset].is_sampled)
            add_predecessor(&flow, offset, found);
    }
}
