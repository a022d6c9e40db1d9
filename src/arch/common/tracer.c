#include "arch/common/tracer.h"

#include "base/cursor.h"

struct place {
    struct traced_frame frame;
    uint8_t size; // of the instruction that starts here; 0 if none is known to
};

struct edge {
    uint32_t offset;
    struct traced_frame frame;
};

typedef VEC(struct edge) edge_list;

struct tracer {
    const struct frame_model *model;
    struct span code;
    uint64_t address;
    struct place *places;
    // A call may never return. So what follows one waits until every branch has had its say.
    edge_list branches, after_calls;
    struct traced_frame at_switch;
    bool has_switch, is_contradicted, looks_whole;
};

static void add_branch(struct tracer *tracer, uint32_t from, uint64_t target,
                       struct traced_frame frame)
{
    uint64_t offset = target - tracer->address;
    if (offset >= tracer->code.size)
        return;
    const struct place *known = &tracer->places[offset];
    // A loop that pushes gives one instruction many depths.
    if (offset <= from && known->size && !frame.fp && known->frame.sp != frame.sp &&
        known->frame.sp != LOST && frame.sp != LOST)
        tracer->is_contradicted = true;
    vec_push(&tracer->branches, (struct edge){(uint32_t)offset, frame});
}

static void follow(struct tracer *tracer, struct edge edge)
{
    int32_t at_entry = tracer->model->entry.sp;
    while (edge.offset < tracer->code.size && !tracer->places[edge.offset].size) {
        uint32_t offset = edge.offset;
        struct traced_frame before = edge.frame;
        struct instruction instruction;
        struct cursor code = cursor_over(tracer->code);
        cursor_seek(&code, offset);
        enum step_result result = tracer->model->step(cursor_rest(&code), tracer->address + offset,
                                                      &instruction, &edge.frame);
        if (result == STEP_INVALID)
            return;
        tracer->places[offset] = (struct place){before, instruction.size};
        edge.offset += instruction.size;
        tracer->is_contradicted |= result == STEP_CONTRADICTS;
        tracer->looks_whole |= offset < LONGEST_INSTRUCTION && edge.frame.sp > at_entry;
        switch (instruction.kind) {
        case INSTRUCTION_CALL:
            vec_push(&tracer->after_calls, edge);
            return;
        case INSTRUCTION_BRANCH:
            add_branch(tracer, offset, instruction.target, edge.frame);
            break;
        case INSTRUCTION_JUMP:
            add_branch(tracer, offset, instruction.target, edge.frame);
            // Of several, the deepest is a switch, and the others are tail calls.
            if (!instruction.target &&
                (!tracer->has_switch || edge.frame.sp > tracer->at_switch.sp))
                tracer->at_switch = edge.frame;
            tracer->has_switch |= !instruction.target;
            return;
        case INSTRUCTION_RETURN:
            tracer->looks_whole |= edge.frame.sp == at_entry;
            tracer->is_contradicted |= edge.frame.sp > at_entry;
            return;
        case INSTRUCTION_TRAP:
            return;
        default:
            break;
        }
    }
}

static void follow_all(struct tracer *tracer, struct edge first)
{
    follow(tracer, first);
    for (size_t calls_done = 0; tracer->branches.count || calls_done < tracer->after_calls.count;)
        follow(tracer, tracer->branches.count ? tracer->branches.items[--tracer->branches.count]
                                              : tracer->after_calls.items[calls_done++]);
    tracer->after_calls.count = 0;
}

// Code that nothing leads to is taken for the cases of a switch.
static void follow_cases(struct tracer *tracer)
{
    bool is_contradicted = tracer->is_contradicted;
    for (uint32_t offset = 0; offset < tracer->code.size;) {
        if (!tracer->places[offset].size)
            follow_all(tracer, (struct edge){offset, tracer->at_switch});
        offset += MAX(tracer->places[offset].size, 1U);
    }
    tracer->is_contradicted = is_contradicted; // it may have been the switch's table
}

static void add_rows(const struct tracer *tracer, rule_visitor *visit, void *context)
{
    const struct place *last = NULL;
    for (size_t offset = 0; offset < tracer->code.size;) {
        const struct place *place = &tracer->places[offset];
        if (!last || !place->size != !last->size ||
            memcmp(&place->frame, &last->frame, sizeof place->frame) != 0) {
            struct frame_rule rule = traced_frame_rule(tracer->model, place->frame);
            visit(context, tracer->address + offset, place->size ? &rule : NULL);
        }
        last = place;
        offset += MAX(place->size, 1U);
    }
    visit(context, tracer->address + tracer->code.size, NULL);
}

void tracer_run(const struct frame_model *model, struct span code, uint64_t address,
                bool is_surely_entry, rule_visitor *visit, void *context)
{
    AUTO_FREE struct place *places = memory_zeroed(code.size, sizeof *places);
    struct tracer tracer = {model, code, address, places, .looks_whole = is_surely_entry};
    follow_all(&tracer, (struct edge){0, model->entry});
    if (tracer.has_switch)
        follow_cases(&tracer);
    if (tracer.looks_whole && !tracer.is_contradicted)
        add_rows(&tracer, visit, context);
    vec_deinit(&tracer.branches);
    vec_deinit(&tracer.after_calls);
}
