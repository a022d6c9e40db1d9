#include "unwind/infer.h"

#include "arch/instruction.h"

enum { MOST_INSTRUCTIONS = 256, MOST_PATHS = 32, WINDOW_SIZE = 512, LARGEST_FRAME = 1 << 30 };

// What has happened to the frame pointer register since the starting instruction.
enum fp_state { FP_UNTOUCHED, FP_PUSHED, FP_POPPED, FP_CLOBBERED };

struct path {
    uint64_t pc;
    int64_t sp;      // relative to its starting value, as is the next
    int64_t fp_slot; // where it was pushed to or popped from
    enum fp_state fp;
    // A call may never return, and what follows it is then the next function.
    bool passed_call;
};

enum outcome {
    PATH_GOES_ON,
    PATH_DEAD_END,
    PATH_RETURNS,    // `sp` is at the return address
    PATH_JUMPS_AWAY, // the same if this is a tail call, but it may be a switch
    PATH_USES_FRAME,
};

struct search {
    struct code_reader *reader;
    struct buffer window;
    uint64_t window_start;
    struct path waiting[MOST_PATHS];
    size_t waiting_count;
    uint64_t visited[MOST_INSTRUCTIONS];
    size_t visited_count;
    bool is_partial; // some path was not followed to its end
};

static bool decode_at(struct search *search, uint64_t pc, struct instruction *instruction)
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
    struct span code = {search->window.items + offset, search->window.count - offset};
    return instruction_decode(code, pc, instruction);
}

static bool was_visited(const struct search *search, uint64_t pc)
{
    for (size_t i = 0; i < search->visited_count; i++) {
        if (search->visited[i] == pc)
            return true;
    }
    return false;
}

static enum outcome push_fp(struct path *path)
{
    if (path->fp == FP_POPPED)
        return PATH_RETURNS; // a tail call has led into the next prologue
    path->sp -= WORD_SIZE;
    if (path->fp == FP_UNTOUCHED) {
        path->fp = FP_PUSHED;
        path->fp_slot = path->sp;
    }
    return PATH_GOES_ON;
}

static enum outcome pop_fp(struct path *path)
{
    path->fp = path->fp == FP_PUSHED && path->fp_slot == path->sp ? FP_UNTOUCHED : FP_POPPED;
    path->fp_slot = path->sp;
    path->sp += WORD_SIZE;
    return PATH_GOES_ON;
}

static enum outcome make_frame(struct path *path)
{
    if (path->passed_call || path->fp == FP_POPPED || path->fp == FP_CLOBBERED)
        return PATH_DEAD_END;
    path->fp = FP_UNTOUCHED;
    path->sp += WORD_SIZE;
    return PATH_RETURNS;
}

static enum outcome execute(struct search *search, struct path *path,
                            const struct instruction *instruction)
{
    path->pc += instruction->size;
    switch (instruction->kind) {
    case INSTRUCTION_PLAIN:
        return PATH_GOES_ON;
    case INSTRUCTION_CALL:
        path->passed_call = true;
        return PATH_GOES_ON;
    case INSTRUCTION_JUMP:
        path->pc = instruction->target;
        return instruction->target ? PATH_GOES_ON : PATH_JUMPS_AWAY;
    case INSTRUCTION_BRANCH:
        if (search->waiting_count == MOST_PATHS) {
            search->is_partial = true;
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
    case INSTRUCTION_PUSH_FP:
        return push_fp(path);
    case INSTRUCTION_POP_FP:
        return pop_fp(path);
    case INSTRUCTION_FP_FROM_SP:
        return make_frame(path);
    case INSTRUCTION_SP_FROM_FP:
        return path->fp == FP_UNTOUCHED ? PATH_USES_FRAME : PATH_DEAD_END;
    case INSTRUCTION_CLOBBER_FP:
        path->fp = path->fp == FP_PUSHED ? FP_PUSHED : FP_CLOBBERED;
        return PATH_GOES_ON;
    case INSTRUCTION_CLOBBER_SP:
        search->is_partial = true;
        return PATH_DEAD_END;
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
        if (was_visited(search, path->pc))
            return PATH_DEAD_END;
        if (search->visited_count == MOST_INSTRUCTIONS ||
            !decode_at(search, path->pc, &instruction)) {
            search->is_partial = true;
            return PATH_DEAD_END;
        }
        search->visited[search->visited_count++] = path->pc;
        outcome = execute(search, path, &instruction);
    }
    return path->sp < 0 && outcome != PATH_USES_FRAME ? PATH_DEAD_END : outcome;
}

static void conclude(struct code_site *site, const struct path *path, enum rule_source source)
{
    int64_t cfa = path->sp + WORD_SIZE;
    int64_t fp_offset = path->fp_slot - cfa;
    if (cfa > LARGEST_FRAME || (path->fp == FP_POPPED && fp_offset != (int16_t)fp_offset))
        return;
    site->source = source;
    site->rule = (struct frame_rule){
        .cfa_how = CFA_REGISTER,
        .cfa_base = REGISTER_SP,
        .cfa_offset = (int32_t)cfa,
        .saved[SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE},
        .saved[SAVED_FP].how = path->fp == FP_CLOBBERED ? SAVED_NOWHERE : SAVED_UNCHANGED,
    };
    if (path->fp == FP_POPPED)
        site->rule.saved[SAVED_FP] = (struct saved_register){SAVED_AT_CFA, 0, (int16_t)fp_offset};
    site->has_frame = path->fp == FP_POPPED && fp_offset == -2 * WORD_SIZE;
}

void infer_rule(struct code_site *site, struct code_reader *reader, uint64_t pc,
                bool is_return_address)
{
    site->source = RULE_FRAME_POINTER;
    site->has_frame = true;

    struct search search = {.reader = reader, .waiting_count = 1};
    search.waiting[0] = (struct path){.pc = pc, .passed_call = is_return_address};
    struct path path, tail_call = {0};
    bool has_tail_call = false, saw_call = false;
    enum outcome outcome = PATH_DEAD_END;
    while (search.waiting_count && outcome != PATH_RETURNS && outcome != PATH_USES_FRAME) {
        path = search.waiting[--search.waiting_count];
        outcome = follow(&search, &path);
        saw_call |= path.passed_call;
        if (outcome == PATH_JUMPS_AWAY && path.fp != FP_CLOBBERED) {
            tail_call = path;
            has_tail_call = true;
        }
    }
    if (outcome == PATH_RETURNS)
        conclude(site, &path, RULE_INFERRED);
    else if (outcome != PATH_USES_FRAME && has_tail_call && !saw_call && !search.is_partial)
        conclude(site, &tail_call, RULE_GUESSED);
    buffer_deinit(&search.window);
}
