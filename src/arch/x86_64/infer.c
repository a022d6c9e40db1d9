#include "arch/x86_64/infer.h"

#include "arch/common/code_search.h"
#include "arch/common/traced_frame.h"
#include "arch/x86_64/abi.h"
#include "arch/x86_64/instructions.h"
#include "base/cursor.h"

// What has happened to the frame pointer register since the starting instruction.
enum fp_state { FP_UNTOUCHED, FP_PUSHED, FP_POPPED, FP_LOADED, FP_CLOBBERED };

// Where a value was at the starting instruction.
struct origin {
    enum { ORIGIN_UNKNOWN, ORIGIN_REGISTER, ORIGIN_STACK } kind;
    int64_t place; // the register's number, or an offset from the stack pointer
};

struct path {
    uint64_t pc;
    int64_t sp;      // relative to its starting value, as is the next
    int64_t fp_slot; // where it was pushed to or popped from
    enum fp_state fp;
    // A call may never return, and what follows it is then the next function.
    bool may_have_overrun;
    bool lost_sp; // then `sp` only tells one later slot from another

    // Code that takes its arguments off the stack, or puts more there, holds the return address
    // in a register meanwhile.
    uint32_t changed_registers;
    uint8_t popped_register;
    struct origin popped, pushed;
    int64_t pushed_slot;
};

enum outcome {
    PATH_GOES_ON,
    PATH_DEAD_END,
    PATH_RETURNS,    // `sp` is at the return address
    PATH_JUMPS_AWAY, // the same if this is a tail call, but it may be a switch
    PATH_USES_FRAME,
};

struct search {
    struct code_search code;
    struct path waiting[MOST_WAITING_PATHS];
    size_t waiting_count;
    bool saw_call;
};

static struct origin origin_of_register(const struct path *path, uint8_t number)
{
    if (number == NO_REGISTER)
        return (struct origin){ORIGIN_UNKNOWN, 0};
    if (number == path->popped_register)
        return path->popped;
    return (struct origin){path->changed_registers >> number & 1 ? ORIGIN_UNKNOWN : ORIGIN_REGISTER,
                           number};
}

static struct origin origin_of_slot(const struct path *path, int64_t slot)
{
    if (slot == path->pushed_slot)
        return path->pushed;
    return (struct origin){slot < 0 || path->lost_sp ? ORIGIN_UNKNOWN : ORIGIN_STACK, slot};
}

static struct origin top_of(const struct path *path)
{
    return origin_of_slot(path, path->sp);
}

static enum outcome push(struct path *path, struct origin origin)
{
    path->sp -= WORD_SIZE;
    path->pushed_slot = path->sp;
    path->pushed = origin;
    return PATH_GOES_ON;
}

static enum outcome pop(struct path *path, uint8_t number)
{
    path->popped_register = number;
    path->popped = top_of(path);
    path->sp += WORD_SIZE;
    return PATH_GOES_ON;
}

static enum outcome save_fp(struct path *path, int64_t slot)
{
    if (path->fp == FP_UNTOUCHED) {
        path->fp = FP_PUSHED;
        path->fp_slot = slot;
    }
    return PATH_GOES_ON;
}

static enum outcome push_fp(struct path *path)
{
    if (path->fp == FP_POPPED)
        return PATH_RETURNS; // a tail call has led into the next prologue
    path->sp -= WORD_SIZE;
    return save_fp(path, path->sp);
}

static enum outcome restore_fp(struct path *path, int64_t slot, enum fp_state state)
{
    path->fp = path->fp == FP_PUSHED && path->fp_slot == slot ? FP_UNTOUCHED : state;
    path->fp_slot = slot;
    return PATH_GOES_ON;
}

static enum outcome pop_fp(struct path *path)
{
    if (path->lost_sp)
        return PATH_DEAD_END;
    path->sp += WORD_SIZE;
    return restore_fp(path, path->sp - WORD_SIZE, FP_POPPED);
}

static enum outcome clobber_fp(struct path *path)
{
    path->fp = path->fp == FP_PUSHED ? FP_PUSHED : FP_CLOBBERED;
    return PATH_GOES_ON;
}

static enum outcome make_frame(struct path *path)
{
    if (path->may_have_overrun || path->fp >= FP_POPPED)
        return PATH_DEAD_END;
    path->fp = FP_UNTOUCHED;
    path->sp += WORD_SIZE;
    return PATH_RETURNS;
}

static enum outcome execute(struct search *search, struct path *path,
                            const struct instruction *instruction)
{
    path->pc += instruction->size;
    uint32_t written = instruction->kind == INSTRUCTION_CALL ? UINT32_MAX : instruction->written;
    path->changed_registers |= written;
    if (path->popped_register != NO_REGISTER && written >> path->popped_register & 1)
        path->popped.kind = ORIGIN_UNKNOWN;
    switch (instruction->kind) {
    case INSTRUCTION_PLAIN:
        return PATH_GOES_ON;
    case INSTRUCTION_STORE_FP:
        return path->lost_sp ? PATH_GOES_ON : save_fp(path, path->sp + instruction->amount);
    case INSTRUCTION_CALL:
        path->may_have_overrun = search->saw_call = true;
        return PATH_GOES_ON;
    case INSTRUCTION_JUMP:
        path->pc = instruction->target;
        path->may_have_overrun = false;
        return instruction->target ? PATH_GOES_ON : PATH_JUMPS_AWAY;
    case INSTRUCTION_BRANCH:
        if (search->waiting_count == MOST_WAITING_PATHS) {
            search->code.is_partial = true;
        } else {
            search->waiting[search->waiting_count] = *path;
            search->waiting[search->waiting_count++].pc = instruction->target;
        }
        return PATH_GOES_ON;
    case INSTRUCTION_RETURN:
        return PATH_RETURNS;
    case INSTRUCTION_MOVE_SP:
        path->sp += instruction->amount;
        return PATH_GOES_ON;
    case INSTRUCTION_PUSH:
        return push(path, origin_of_register(path, instruction->operand));
    case INSTRUCTION_PUSH_SLOT:
        return push(path, origin_of_slot(path, path->sp + instruction->amount));
    case INSTRUCTION_POP:
        return pop(path, instruction->operand);
    case INSTRUCTION_PUSH_FP:
        return push_fp(path);
    case INSTRUCTION_POP_FP:
        return pop_fp(path);
    case INSTRUCTION_FP_FROM_SP:
        return instruction->amount ? clobber_fp(path) : make_frame(path);
    case INSTRUCTION_SP_FROM_FP:
    case INSTRUCTION_LEAVE:
        return path->fp == FP_UNTOUCHED ? PATH_USES_FRAME : PATH_DEAD_END;
    case INSTRUCTION_LOAD_FP:
        return path->lost_sp ? clobber_fp(path)
                             : restore_fp(path, path->sp + instruction->amount, FP_LOADED);
    case INSTRUCTION_CLOBBER_FP:
        return clobber_fp(path);
    case INSTRUCTION_CLOBBER_SP:
        search->code.is_partial = path->lost_sp = true;
        path->pushed.kind = ORIGIN_UNKNOWN;
        return PATH_GOES_ON;
    case INSTRUCTION_TRAP:
    default:
        return PATH_DEAD_END;
    }
}

static enum outcome follow(struct search *search, struct path *path)
{
    enum outcome outcome = PATH_GOES_ON;
    while (outcome == PATH_GOES_ON) {
        struct instruction instruction;
        struct span code;
        if (!code_search_visit(&search->code, path->pc, &code))
            return PATH_DEAD_END;
        if (!x86_decode(code, path->pc, &instruction)) {
            search->code.is_partial = true;
            return PATH_DEAD_END;
        }
        outcome = execute(search, path, &instruction);
    }
    return outcome == PATH_USES_FRAME || top_of(path).kind != ORIGIN_UNKNOWN ? outcome
                                                                             : PATH_DEAD_END;
}

static struct inference conclude(const struct path *path, bool is_tail_call)
{
    struct origin return_address = top_of(path);
    int64_t cfa = return_address.kind == ORIGIN_STACK ? return_address.place + WORD_SIZE : 0;
    int64_t fp_offset = path->fp_slot - cfa;
    bool restores_fp = path->fp == FP_POPPED || path->fp == FP_LOADED;
    if (cfa > LARGEST_FRAME || (restores_fp && fp_offset != (int16_t)fp_offset))
        return (struct inference){.finding = SHOWS_NOTHING};
    struct frame_rule rule = {
        .cfa_how = CFA_REGISTER,
        .cfa_base = REGISTER_SP,
        .cfa_offset = (int32_t)cfa,
        .saved[SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE},
        .saved[SAVED_FP].how = path->fp == FP_CLOBBERED ? SAVED_NOWHERE : SAVED_UNCHANGED,
    };
    if (return_address.kind == ORIGIN_REGISTER)
        rule.saved[SAVED_PC] =
            (struct saved_register){SAVED_IN_REGISTER, (uint8_t)return_address.place, 0};
    if (restores_fp)
        rule.saved[SAVED_FP] = (struct saved_register){SAVED_AT_CFA, 0, (int16_t)fp_offset};
    return (struct inference){is_tail_call ? SHOWS_TAIL_CALL : SHOWS_RETURN, rule,
                              .has_frame = path->fp == FP_POPPED && fp_offset == -2 * WORD_SIZE};
}

struct inference x86_infer_rule(struct code_reader *reader, uint64_t pc, bool is_return_address)
{
    struct search search = {
        .code.reader = reader, .waiting_count = 1, .saw_call = is_return_address};
    search.waiting[0] = (struct path){
        .pc = pc,
        .may_have_overrun = is_return_address,
        .popped_register = NO_REGISTER,
        .pushed_slot = INT64_MIN,
    };
    struct path path, tail_call = {0};
    bool has_tail_call = false;
    enum outcome outcome = PATH_DEAD_END;
    while (search.waiting_count && outcome != PATH_RETURNS && outcome != PATH_USES_FRAME) {
        path = search.waiting[--search.waiting_count];
        outcome = follow(&search, &path);
        if (outcome == PATH_JUMPS_AWAY && path.fp != FP_CLOBBERED) {
            tail_call = path;
            has_tail_call = true;
        }
    }
    code_search_deinit(&search.code);
    if (outcome == PATH_RETURNS)
        return conclude(&path, false);
    if (outcome == PATH_USES_FRAME)
        return (struct inference){.finding = SHOWS_FRAME_POINTER};
    if (has_tail_call && !search.saw_call && !search.code.is_partial)
        return conclude(&tail_call, true);
    return (struct inference){.finding = SHOWS_NOTHING};
}

bool x86_frame_depth(struct span prologue, uint64_t *depth)
{
    bool has_frame = false;
    struct instruction next;
    for (struct cursor code = cursor_over(prologue), rest = code;
         x86_decode(cursor_rest(&rest), 0, &next); cursor_skip(&code, next.size), rest = code) {
        if (next.kind == INSTRUCTION_FP_FROM_SP) {
            has_frame = true;
            *depth = (uint64_t)next.amount;
        } else if (has_frame &&
                   (next.kind == INSTRUCTION_PUSH || next.kind == INSTRUCTION_MOVE_SP)) {
            *depth += next.kind == INSTRUCTION_PUSH ? WORD_SIZE : -(uint64_t)next.amount;
        } else if (next.kind == INSTRUCTION_CLOBBER_SP) {
            return false;
        } else if (has_frame && next.kind != INSTRUCTION_PLAIN) {
            break;
        }
    }
    return has_frame;
}
