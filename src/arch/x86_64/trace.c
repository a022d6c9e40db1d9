#include "arch/x86_64/trace.h"

#include "arch/x86_64/abi.h"
#include "arch/x86_64/instructions.h"
#include "base/cursor.h"

enum { LOST = -1, LARGEST_FRAME = 1 << 30 };

// Depths are distances below the CFA.
struct frame {
    int32_t sp;      // or LOST
    int32_t fp;      // 0 unless rbp points into this frame
    int32_t fp_slot; // where the caller's rbp is saved: 0 if it is still in rbp, or LOST
};

struct place {
    struct frame frame;
    uint8_t size; // of the instruction that starts here; 0 if none is known to
};

struct edge {
    uint32_t offset;
    struct frame frame;
};

typedef VEC(struct edge) edge_list;

struct tracer {
    struct span code;
    uint64_t address;
    struct place *places;
    // A call may never return. So what follows one waits until every branch has had its say.
    edge_list branches, after_calls;
    struct frame at_switch;
    bool has_switch, is_contradicted, looks_whole;
};

static void move_sp(struct frame *frame, int64_t bytes)
{
    int64_t depth = (int64_t)frame->sp - bytes;
    frame->sp =
        frame->sp == LOST || depth < WORD_SIZE || depth > LARGEST_FRAME ? LOST : (int32_t)depth;
}

static void save_fp(struct frame *frame, int32_t above_sp)
{
    if (!frame->fp_slot && frame->sp != LOST && (int64_t)frame->sp - above_sp > WORD_SIZE &&
        (int64_t)frame->sp - above_sp < INT16_MAX)
        frame->fp_slot = frame->sp - above_sp;
}

static void overwrite_fp(struct frame *frame)
{
    frame->fp = 0;
    frame->fp_slot = frame->fp_slot ? frame->fp_slot : LOST;
}

static void load_fp(struct frame *frame, int32_t above_sp)
{
    bool is_callers =
        frame->sp != LOST && frame->fp_slot > 0 && (int64_t)frame->sp - above_sp == frame->fp_slot;
    // A copy that was pushed in the body and is popped again leaves rbp as it was.
    if (!is_callers && frame->fp &&
        (frame->sp == LOST || (int64_t)frame->sp - above_sp > frame->fp))
        return;
    overwrite_fp(frame);
    if (is_callers)
        frame->fp_slot = 0;
}

static void sp_from_fp(struct frame *frame, int32_t distance)
{
    frame->sp = frame->fp ? frame->fp : LOST;
    move_sp(frame, distance);
}

static void execute(struct frame *frame, const struct instruction *instruction)
{
    switch (instruction->kind) {
    case INSTRUCTION_MOVE_SP:
        move_sp(frame, instruction->amount);
        break;
    case INSTRUCTION_PUSH_FP:
        save_fp(frame, -WORD_SIZE);
        __attribute__((fallthrough));
    case INSTRUCTION_PUSH:
    case INSTRUCTION_PUSH_SLOT:
        move_sp(frame, -WORD_SIZE);
        break;
    case INSTRUCTION_LEAVE:
        sp_from_fp(frame, 0);
        __attribute__((fallthrough));
    case INSTRUCTION_POP_FP:
        load_fp(frame, 0);
        __attribute__((fallthrough));
    case INSTRUCTION_POP:
        move_sp(frame, WORD_SIZE);
        break;
    case INSTRUCTION_STORE_FP:
        save_fp(frame, instruction->amount);
        break;
    case INSTRUCTION_LOAD_FP:
        load_fp(frame, instruction->amount);
        break;
    case INSTRUCTION_FP_FROM_SP:
        overwrite_fp(frame);
        if (frame->sp != LOST && instruction->amount >= 0 && instruction->amount < frame->sp)
            frame->fp = frame->sp - instruction->amount;
        break;
    case INSTRUCTION_SP_FROM_FP:
        sp_from_fp(frame, instruction->amount);
        break;
    case INSTRUCTION_CLOBBER_FP:
        overwrite_fp(frame);
        break;
    case INSTRUCTION_CLOBBER_SP:
        frame->sp = LOST;
        break;
    default:
        break;
    }
}

static void add_branch(struct tracer *tracer, uint32_t from, uint64_t target, struct frame frame)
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

static bool decode_at(const struct tracer *tracer, size_t offset, struct instruction *instruction)
{
    struct cursor code = cursor_over(tracer->code);
    cursor_seek(&code, offset);
    return x86_decode(cursor_rest(&code), tracer->address + offset, instruction);
}

static void follow(struct tracer *tracer, struct edge edge)
{
    struct instruction instruction;
    while (edge.offset < tracer->code.size && !tracer->places[edge.offset].size &&
           decode_at(tracer, edge.offset, &instruction)) {
        uint32_t offset = edge.offset;
        tracer->places[offset] = (struct place){edge.frame, instruction.size};
        edge.offset += instruction.size;
        // Code that replaces a function in mid-loop pops what that function pushed.
        tracer->is_contradicted |=
            instruction.kind == INSTRUCTION_POP_FP && edge.frame.fp_slot == LOST;
        execute(&edge.frame, &instruction);
        tracer->looks_whole |= offset < LONGEST_INSTRUCTION && edge.frame.sp > WORD_SIZE;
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
            tracer->looks_whole |= edge.frame.sp == WORD_SIZE;
            tracer->is_contradicted |= edge.frame.sp > WORD_SIZE;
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

static struct frame_rule rule_of(struct frame frame)
{
    if (!frame.fp && frame.sp == LOST)
        return (struct frame_rule){.cfa_how = CFA_UNKNOWN};
    struct frame_rule rule = {
        .cfa_how = CFA_REGISTER,
        .cfa_base = frame.fp ? REGISTER_FP : REGISTER_SP,
        .cfa_offset = frame.fp ? frame.fp : frame.sp,
        .saved[SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE},
        .saved[SAVED_BASE].how = SAVED_NOWHERE,
    };
    if (frame.fp_slot > 0)
        rule.saved[SAVED_FP] = (struct saved_register){SAVED_AT_CFA, 0, (int16_t)-frame.fp_slot};
    else if (frame.fp_slot == LOST)
        rule.saved[SAVED_FP].how = SAVED_NOWHERE;
    return rule;
}

static void add_rows(const struct tracer *tracer, rule_visitor *visit, void *context)
{
    const struct place *last = NULL;
    for (size_t offset = 0; offset < tracer->code.size;) {
        const struct place *place = &tracer->places[offset];
        if (!last || !place->size != !last->size ||
            memcmp(&place->frame, &last->frame, sizeof place->frame) != 0) {
            struct frame_rule rule = rule_of(place->frame);
            visit(context, tracer->address + offset, place->size ? &rule : NULL);
        }
        last = place;
        offset += MAX(place->size, 1U);
    }
    visit(context, tracer->address + tracer->code.size, NULL);
}

void x86_trace_function(struct span code, uint64_t address, bool is_surely_entry,
                        rule_visitor *visit, void *context)
{
    AUTO_FREE struct place *places = memory_zeroed(code.size, sizeof *places);
    struct tracer tracer = {code, address, places, .looks_whole = is_surely_entry};
    follow_all(&tracer, (struct edge){0, {.sp = WORD_SIZE}});
    if (tracer.has_switch)
        follow_cases(&tracer);
    if (tracer.looks_whole && !tracer.is_contradicted)
        add_rows(&tracer, visit, context);
    vec_deinit(&tracer.branches);
    vec_deinit(&tracer.after_calls);
}
