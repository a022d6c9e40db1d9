// Each path is run on values that are unknown, but are expressed by the registers at its start. At
// a return, the link register and the two pointers then say where the caller's are to be found.
#include "arch/aarch64/infer.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/decoder.h"
#include "arch/common/code_search.h"
#include "arch/common/traced_frame.h"

enum { MOST_STORES = 4, LAST_SCRATCH_REGISTER = 18, RECORD_SIZE = 2 * WORD_SIZE };

#define CHANGED_BY_CALL (((2U << LAST_SCRATCH_REGISTER) - 1) | 1U << REGISTER_LR)

struct value {
    enum { IS_UNKNOWN, IS_SUM, IS_LOADED } kind; // base + offset, or the word at that address
    uint8_t base;
    int32_t offset;
};

struct path {
    uint64_t pc;
    struct value registers[REGISTER_PC];
    struct {
        struct value address, value;
    } stores[MOST_STORES]; // the last of the frame pointer and the link register
    size_t store_count;
    int32_t last_sp; // the last offset that the stack pointer was known to have
};

struct search {
    struct code_search code;
    struct path waiting[MOST_WAITING_PATHS];
    size_t waiting_count;
    bool saw_call;
    struct inference guess, tail_call; // for when no path returns
};

static bool is_initial(struct value value, uint8_t number)
{
    return value.kind == IS_SUM && value.base == number && !value.offset;
}

static bool is_from(struct value value, unsigned kind, uint8_t base)
{
    return value.kind == kind && value.base == base;
}

static struct value plus(struct value value, int32_t amount)
{
    int64_t sum = (int64_t)value.offset + amount;
    if (amount && (value.kind != IS_SUM || sum > LARGEST_FRAME || sum < -LARGEST_FRAME))
        return (struct value){0};
    return (struct value){value.kind, value.base, (int32_t)sum};
}

static struct value load(const struct path *path, struct value address)
{
    for (size_t age = 1; age <= MIN(path->store_count, (size_t)MOST_STORES); age++) {
        size_t index = (path->store_count - age) % MOST_STORES;
        if (is_from(path->stores[index].address, address.kind, address.base) &&
            path->stores[index].address.offset == address.offset)
            return path->stores[index].value;
    }
    bool is_on_stack = is_from(address, IS_SUM, REGISTER_FP) ||
                       (is_from(address, IS_SUM, REGISTER_SP) && address.offset >= 0);
    return is_on_stack ? (struct value){IS_LOADED, address.base, address.offset}
                       : (struct value){0};
}

static bool find_saved(struct value value, struct value cfa, uint8_t number,
                       struct saved_register *saved)
{
    int64_t offset = (int64_t)value.offset - cfa.offset;
    if (value.kind == IS_SUM && !value.offset && value.base != REGISTER_SP)
        *saved = value.base == number ? (struct saved_register){SAVED_UNCHANGED, 0, 0}
                                      : (struct saved_register){SAVED_IN_REGISTER, value.base, 0};
    else if (is_from(value, IS_LOADED, cfa.base) && offset < 0 && offset >= INT16_MIN)
        *saved = (struct saved_register){SAVED_AT_CFA, 0, (int16_t)offset};
    else
        *saved = (struct saved_register){SAVED_NOWHERE, 0, 0};
    return saved->how != SAVED_NOWHERE;
}

// From the three values that the caller gets.
static struct inference conclude(struct value pc, struct value fp, struct value cfa, bool is_sure)
{
    bool has_frame = pc.kind == IS_LOADED && is_from(fp, IS_LOADED, pc.base) &&
                     pc.offset == fp.offset + WORD_SIZE;
    if (has_frame && fp.base == REGISTER_FP && !fp.offset &&
        (!is_from(cfa, IS_SUM, REGISTER_FP) || cfa.offset == RECORD_SIZE))
        return (struct inference){.finding = SHOWS_FRAME_POINTER};
    struct frame_rule rule = {cfa.offset, CFA_REGISTER, cfa.base,
                              .saved[SAVED_BASE].how = SAVED_NOWHERE};
    if (cfa.kind != IS_SUM || cfa.offset < 0 ||
        (cfa.base != REGISTER_SP && cfa.base != REGISTER_FP) ||
        !find_saved(pc, cfa, REGISTER_PC, &rule.saved[SAVED_PC]))
        return (struct inference){.finding = SHOWS_NOTHING};
    find_saved(fp, cfa, REGISTER_FP, &rule.saved[SAVED_FP]);
    return (struct inference){is_sure ? SHOWS_RETURN : SHOWS_TAIL_CALL, rule, has_frame};
}

// Code that drops a varying number of arguments loses the stack pointer just before it returns.
static struct inference conclude_at_exit(const struct path *path, uint8_t link, bool is_sure)
{
    struct value sp = path->registers[REGISTER_SP];
    return conclude(path->registers[link], path->registers[REGISTER_FP],
                    sp.kind ? sp : (struct value){IS_SUM, REGISTER_SP, path->last_sp},
                    is_sure && sp.kind);
}

// A prologue shows where the return address is. The frame that it makes is taken to end there.
static void guess_from_prologue(struct search *search, const struct path *path, struct value slot)
{
    if (search->guess.finding || !is_from(slot, IS_SUM, REGISTER_SP))
        return;
    search->guess =
        conclude(load(path, slot), (struct value){IS_SUM, REGISTER_FP, 0},
                 (struct value){IS_SUM, REGISTER_SP, MAX(slot.offset + WORD_SIZE, 0)}, false);
}

static void store(struct search *search, struct path *path, struct value address, uint8_t number)
{
    if ((number != REGISTER_FP && number != REGISTER_LR) || address.kind != IS_SUM)
        return;
    size_t index = path->store_count++ % MOST_STORES;
    path->stores[index].address = address;
    path->stores[index].value = path->registers[number];
    if (is_initial(path->registers[number], REGISTER_LR))
        guess_from_prologue(search, path, address);
}

static void execute(struct search *search, struct path *path,
                    const struct a64_instruction *instruction)
{
    const struct transfer *transfer = &instruction->transfer;
    bool is_followed =
        transfer->kind == ADDS || transfer->kind == LOADS || transfer->kind == STORES;
    struct value base = is_followed ? path->registers[transfer->base] : (struct value){0};
    bool calls = instruction->general.kind == INSTRUCTION_CALL;
    search->saw_call |= calls;
    if (transfer->kind == ADDS && transfer->registers[0] == REGISTER_FP && !search->saw_call &&
        is_initial(path->registers[REGISTER_FP], REGISTER_FP))
        guess_from_prologue(search, path, plus(base, transfer->offset + WORD_SIZE));
    for (uint32_t rest = calls ? CHANGED_BY_CALL : instruction->general.written; rest;
         rest &= rest - 1)
        path->registers[__builtin_ctz(rest)] = (struct value){0};
    for (int i = 0; i < 2 && is_followed; i++) {
        uint8_t number = transfer->registers[i];
        struct value address = plus(base, transfer->offset + i * WORD_SIZE);
        if (number != NO_REGISTER && transfer->kind == STORES)
            store(search, path, address, number);
        else if (number != NO_REGISTER)
            path->registers[number] = transfer->kind == ADDS ? address : load(path, address);
    }
    if (transfer->base_change)
        path->registers[transfer->base] = plus(base, transfer->base_change);
    if (is_from(path->registers[REGISTER_SP], IS_SUM, REGISTER_SP))
        path->last_sp = path->registers[REGISTER_SP].offset;
}

static void wait_at(struct search *search, const struct path *path, uint64_t pc)
{
    if (search->waiting_count == MOST_WAITING_PATHS) {
        search->code.is_partial = true;
        return;
    }
    search->waiting[search->waiting_count] = *path;
    search->waiting[search->waiting_count++].pc = pc;
}

// An indirect jump may be a switch, unless the return address has just been fetched for it.
static struct inference leave(struct search *search, const struct path *path,
                              const struct instruction *exit)
{
    bool returns = exit->kind == INSTRUCTION_RETURN;
    if (exit->operand == NO_REGISTER)
        return (struct inference){.finding = SHOWS_NOTHING};
    if (returns || path->registers[REGISTER_LR].kind == IS_LOADED)
        return conclude_at_exit(path, returns ? exit->operand : REGISTER_LR, true);
    search->tail_call = conclude_at_exit(path, REGISTER_LR, false);
    return (struct inference){.finding = SHOWS_NOTHING};
}

static struct inference follow(struct search *search, struct path *path)
{
    struct span code;
    struct a64_instruction next;
    while (code_search_visit(&search->code, path->pc, &code)) {
        if (!a64_decode_at(code, path->pc, 0, &next)) {
            search->code.is_partial = true;
            break;
        }
        const struct instruction *general = &next.general;
        if (general->kind == INSTRUCTION_TRAP)
            break;
        if (instruction_ends_block(general) && !general->target)
            return leave(search, path, general);
        execute(search, path, &next);
        if (general->kind == INSTRUCTION_BRANCH)
            wait_at(search, path, general->target);
        path->pc = general->kind == INSTRUCTION_JUMP ? general->target : path->pc + A64_SIZE;
    }
    return (struct inference){.finding = SHOWS_NOTHING};
}

struct inference a64_infer_rule(struct code_reader *reader, uint64_t pc, bool is_return_address)
{
    struct search search = {.code.reader = reader, .saw_call = is_return_address};
    struct path path = {0};
    for (unsigned number = 0; number < REGISTER_PC; number++) {
        if (!is_return_address || !(CHANGED_BY_CALL >> number & 1))
            path.registers[number] = (struct value){IS_SUM, (uint8_t)number, 0};
    }
    wait_at(&search, &path, pc);
    struct inference found = {0};
    while (search.waiting_count && !found.finding) {
        path = search.waiting[--search.waiting_count];
        found = follow(&search, &path);
    }
    code_search_deinit(&search.code);
    if (found.finding || search.guess.finding)
        return found.finding ? found : search.guess;
    return search.saw_call || search.code.is_partial ? found : search.tail_call;
}
