#include "unwind/walker.h"

enum {
    // As LARGEST_STACK, for an address that comes from a register which may hold anything.
    LARGEST_DOUBTFUL_STACK = 1 << 20,
    MOST_FRAMES = 16384,
};

const struct frame_rule frame_pointer_rule = {
    .cfa_how = CFA_REGISTER,
    .cfa_base = REGISTER_FP,
    .cfa_offset = 2 * WORD_SIZE,
    .saved =
        {
            [SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE},
            [SAVED_FP] = {SAVED_AT_CFA, 0, -2 * WORD_SIZE},
            [SAVED_BASE] = {SAVED_NOWHERE, 0, 0},
        },
};

static const uint8_t saved_numbers[SAVED_COUNT] = {REGISTER_PC, REGISTER_FP, REGISTER_BASE};

struct walker {
    struct site_resolver *resolver;
    struct stack_copy copy;
    uint64_t copy_start;
    struct registers registers;
    const struct frame_rule *last_rule;
    bool has_exact_rule; // a guess may take any pointer to a function for a planted address
    bool met_parked_frames;
    uint64_t missed; // the last address that the copy did not hold, or 0
};

static inline bool read_word(struct walker *walker, uint64_t address, uint64_t *word)
{
    struct cursor cursor = cursor_over(walker->copy.bytes);
    cursor_seek(&cursor, address - walker->copy_start);
    *word = cursor_u64(&cursor);
    if (cursor.failed)
        walker->missed = address;
    return !cursor.failed;
}

static bool compute_cfa(struct walker *walker, const struct frame_rule *rule, uint64_t *cfa)
{
    const struct registers *registers = &walker->registers;
    if (!registers_has(registers, rule->cfa_base))
        return false;
    *cfa = registers->values[rule->cfa_base] + (uint64_t)rule->cfa_offset;
    if (rule->cfa_how == CFA_PLT && (registers->values[REGISTER_PC] & 15) >= rule->cfa_extra)
        *cfa += WORD_SIZE;
    if (rule->cfa_how == CFA_LOADED) {
        if (!read_word(walker, *cfa, cfa))
            return false;
        *cfa += rule->cfa_extra;
    }
    // Stacks grow down. Only a signal may come from another stack, and only code that has its
    // return address in a register can do without a frame.
    uint64_t sp = registers->values[REGISTER_SP];
    return rule->is_signal || *cfa > sp ||
           (*cfa == sp && rule->saved[SAVED_PC].how == SAVED_IN_REGISTER);
}

static bool recover(struct walker *walker, struct saved_register saved, unsigned number,
                    uint64_t cfa, uint64_t *value)
{
    const struct registers *registers = &walker->registers;
    uint64_t address = cfa + (uint64_t)saved.offset;
    switch (saved.how) {
    case SAVED_IN_REGISTER:
        *value = registers->values[saved.base];
        return registers_has(registers, saved.base);
    case SAVED_AT_REGISTER:
        address = registers->values[saved.base] + (uint64_t)saved.offset;
        return registers_has(registers, saved.base) && read_word(walker, address, value);
    case SAVED_AT_CFA:
        if (address >= walker->copy_start || walker->copy_start - address > RED_ZONE)
            return read_word(walker, address, value);
        __attribute__((fallthrough));
    case SAVED_UNCHANGED:
        *value = registers->values[number];
        return number != REGISTER_PC && registers_has(registers, number);
    default:
        return false;
    }
}

// Nearly every rule finds the CFA by a register and the return address just below it, and restores
// the other two from the frame, if at all. This does what the general way would, for less.
static bool apply_plain(struct walker *walker, const struct frame_rule *rule,
                        struct registers *caller)
{
    const struct registers *now = &walker->registers;
    uint64_t cfa = now->values[rule->cfa_base] + (uint64_t)rule->cfa_offset;
    if (rule->cfa_how != CFA_REGISTER || !registers_has(now, rule->cfa_base) ||
        cfa <= now->values[REGISTER_SP] || cfa - walker->copy_start > walker->copy.bytes.size)
        return false;
    caller->known = UINT64_C(1) << REGISTER_SP;
    caller->values[REGISTER_SP] = cfa;
    for (int slot = 0; slot < SAVED_COUNT; slot++) {
        struct saved_register saved = rule->saved[slot];
        unsigned number = saved_numbers[slot];
        if (saved.how == SAVED_AT_CFA) {
            if (!read_word(walker, cfa + (uint64_t)saved.offset, &caller->values[number]))
                return false;
            caller->known |= UINT64_C(1) << number;
        } else if (slot == SAVED_PC || saved.how > SAVED_NOWHERE) {
            return false;
        } else if (saved.how == SAVED_UNCHANGED) {
            caller->values[number] = now->values[number];
            caller->known |= now->known & UINT64_C(1) << number;
        }
    }
    return true;
}

static bool apply_any(struct walker *walker, const struct frame_rule *rule,
                      struct registers *caller)
{
    uint64_t cfa, value;
    walker->missed = 0;
    caller->known = 0;
    if (!compute_cfa(walker, rule, &cfa))
        return false;
    registers_set(caller, REGISTER_SP, cfa);
    for (int slot = 0; slot < SAVED_COUNT; slot++) {
        if (recover(walker, rule->saved[slot], saved_numbers[slot], cfa, &value))
            registers_set(caller, saved_numbers[slot], value);
        else if (slot == SAVED_PC)
            return false;
    }
    return true;
}

// A caller has only these. Copying all of the registers would cost more than finding them.
static void move_to(struct walker *walker, const struct registers *caller)
{
    struct registers *now = &walker->registers;
    now->known = caller->known;
    now->values[REGISTER_SP] = caller->values[REGISTER_SP];
    for (int slot = 0; slot < SAVED_COUNT; slot++) {
        if (registers_has(caller, saved_numbers[slot]))
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): `known` says that it is set
            now->values[saved_numbers[slot]] = caller->values[saved_numbers[slot]];
    }
}

// The caller according to one rule, with its registers, or NULL if that leads nowhere.
static struct code_site *apply(struct walker *walker, const struct frame_rule *rule,
                               struct registers *caller)
{
    walker->last_rule = rule;
    if (!apply_plain(walker, rule, caller) && !apply_any(walker, rule, caller))
        return NULL;
    walker->missed = 0;
    caller->values[REGISTER_PC] = strip_return_address(caller->values[REGISTER_PC]);
    // Only a signal leaves the link register as the caller had it.
    if (HAS_LINK_REGISTER && !rule->is_signal)
        caller->known &= ~(UINT64_C(1) << REGISTER_BASE);
    struct code_site *site =
        walker->resolver->find(walker->resolver, caller->values[REGISTER_PC], !rule->is_signal);
    return site->is_code && (!site->is_planted || walker->has_exact_rule) ? site : NULL;
}

static bool is_believable(struct walker *walker, enum rule_source source, struct code_site *caller)
{
    // The kernel pushes the first kind of return address, and a runtime the second.
    if (caller->source == RULE_TABLE ? caller->rule.is_signal : caller->is_root)
        return true;
    enum call_check check = walker->resolver->check_call(walker->resolver, caller);
    walker->met_parked_frames |= check == CALL_PARKED;
    return check == CALL_PRESENT || (check == CALL_UNREADABLE && source != RULE_GUESSED);
}

bool walk_accepts_caller(struct site_resolver *resolver, const struct code_site *site,
                         struct code_site *caller)
{
    return caller->is_code && (!caller->is_planted || site->source == RULE_TABLE) &&
           (site->source != RULE_CHECKED ||
            is_believable(&(struct walker){resolver, .missed = 0}, site->source, caller));
}

static struct code_site *step_checked(struct walker *walker, struct code_site *site)
{
    struct registers next;
    struct code_site *caller = apply(walker, &site->rule, &next);
    if (!caller || !is_believable(walker, site->source, caller)) {
        // A frame that reaches beyond the copy is no sign of a wrong rule.
        bool is_cut = walker->missed - walker->copy_start < LARGEST_DOUBTFUL_STACK;
        const struct frame_rule *second =
            is_cut || walker->met_parked_frames
                ? NULL
                : walker->resolver->second_rule(walker->resolver, site);
        caller = second ? apply(walker, second, &next) : NULL;
        if (!caller || !is_believable(walker, site->source, caller))
            return NULL;
    }
    move_to(walker, &next);
    return caller;
}

static void find_frame_pointer(struct walker *walker, struct code_site *site)
{
    struct site_resolver *resolver = walker->resolver;
    uint64_t depth, pc;
    if (!resolver->frame_depth || !resolver->frame_depth(resolver, site, &depth))
        return;
    uint64_t frame = walker->registers.values[REGISTER_SP] + depth;
    struct code_site *caller = read_word(walker, frame + WORD_SIZE, &pc)
                                   ? resolver->find(resolver, strip_return_address(pc), true)
                                   : NULL;
    if (caller && caller->is_code && is_believable(walker, RULE_GUESSED, caller))
        registers_set(&walker->registers, REGISTER_FP, frame);
}

static struct code_site *step(struct walker *walker, struct code_site *site)
{
    walker->has_exact_rule = site->source == RULE_TABLE;
    if (!registers_has(&walker->registers, REGISTER_FP) && site->has_frame)
        find_frame_pointer(walker, site);
    if (site->source == RULE_CHECKED)
        return step_checked(walker, site);
    struct registers next;
    struct code_site *caller = NULL;
    if (site->source != RULE_FRAME_POINTER)
        caller = apply(walker, &site->rule, &next);
    if (site->source != RULE_TABLE && !(caller && is_believable(walker, site->source, caller))) {
        // An inferred frame that reaches beyond the copy is no reason to trust the frame pointer.
        if (walker->missed && site->source == RULE_INFERRED)
            return NULL;
        caller = apply(walker, &frame_pointer_rule, &next);
    }
    if (caller)
        move_to(walker, &next);
    return caller;
}

// Whoever makes a coroutine's stack ends it with a return address of 0, or with a link to the stack
// that it was entered from. A sampled function is not believed: it may be assembly with bad data.
static bool begins_stack(struct walker *walker, const struct code_site *site, bool is_leaf)
{
    struct registers next;
    uint64_t cfa = 0, sp = walker->registers.values[REGISTER_SP];
    if (site->source != RULE_TABLE || is_leaf || site->rule.is_signal || site->vm_tag)
        return false;
    struct walker trial = *walker;
    trial.missed = 0;
    if (site->rule.cfa_how == CFA_LOADED) {
        compute_cfa(&trial, &site->rule, &cfa);
        return cfa && !trial.missed && cfa - sp > LARGEST_DOUBTFUL_STACK;
    }
    return apply_any(&trial, &site->rule, &next) && !next.values[REGISTER_PC];
}

static enum walk_end explain_failure(const struct walker *walker, const struct code_site *site)
{
    if (site->is_root)
        return WALK_COMPLETE;
    if (walker->met_parked_frames)
        return WALK_PARKED_FRAMES;
    uint64_t reach = site->source == RULE_TABLE ? walker->copy.bytes.size : walker->copy.limit;
    if (site->may_leave_stack && walker->registers.values[REGISTER_FP] - walker->copy_start > reach)
        return WALK_OTHER_STACK;
    if (!walker->copy.bytes.size)
        return WALK_UNREADABLE_STACK;
    uint64_t distance = walker->missed - walker->copy_start;
    bool is_doubtful = (site->source == RULE_FRAME_POINTER || site->source == RULE_CHECKED) &&
                       walker->copy.bytes.size < walker->copy.limit;
    if (walker->missed && distance < (is_doubtful ? LARGEST_DOUBTFUL_STACK : LARGEST_STACK))
        return distance + WORD_SIZE > walker->copy.limit ? WALK_COPY_LIMIT : WALK_SHORT_COPY;
    return site->source == RULE_TABLE || site->source == RULE_CHECKED ? WALK_BAD_RULE
                                                                      : WALK_NO_RULE;
}

bool site_is_outermost(const struct code_site *site)
{
    return site->is_planted ||
           (site->source == RULE_TABLE ? site->rule.saved[SAVED_PC].how == SAVED_NOWHERE
                                       : site->is_root);
}

void walk_deinit(struct walk *walk)
{
    vec_deinit(&walk->frames);
    vec_deinit(&walk->vm_frames);
}

void walk_add_vm_frame(struct walk *walk, struct vm_frame frame)
{
    struct walked_frame *host = vec_last(&walk->frames);
    if (!host->vm_frame_count++)
        host->first_vm_frame = (uint32_t)walk->vm_frames.count;
    vec_push(&walk->vm_frames, frame);
}

static uint64_t read_slot(struct walker *walker, struct saved_register place)
{
    uint64_t value;
    return recover(walker, place, REGISTER_PC, 0, &value) ? value : 0;
}

static void add_frame(struct walk *walk, struct walker *walker, struct code_site *site)
{
    vec_push(&walk->frames, (struct walked_frame){.site = site});
    unsigned count = site->vm_tag ? vm_slot_count(&site->vm_slots) : 0;
    if (!count)
        return;
    struct vm_frame frame = {.tag = site->vm_tag};
    for (unsigned i = 0; i < count; i++)
        frame.values[i] = read_slot(walker, site->vm_slots.places[i]);
    frame.spare = read_slot(walker, site->vm_slots.spare);
    walk_add_vm_frame(walk, frame);
}

void walk_stack_copy(struct walk *walk, struct site_resolver *resolver,
                     const struct registers *registers, struct stack_copy copy)
{
    struct walker walker = {resolver, copy, registers->values[REGISTER_SP], *registers,
                            .missed = 0};
    walk_clear(walk, WALK_BAD_RULE);
    struct code_site *site = resolver->find(resolver, registers->values[REGISTER_PC], false);
    while (site && walk->frames.count < MOST_FRAMES) {
        add_frame(walk, &walker, site);
        if (site_is_outermost(site)) {
            walk->end = WALK_COMPLETE;
            return;
        }
        struct code_site *caller = step(&walker, site);
        // A step changes no register but the few that it recovers.
        if (site->lends_registers && walk->frames.count == 1)
            walker.registers.known |= registers->known & ~(UINT64_C(1) << REGISTER_BASE);
        if (caller)
            vec_last(&walk->frames)->rule = walker.last_rule;
        else if (begins_stack(&walker, site, walk->frames.count == 1))
            walk->end = WALK_COMPLETE;
        else
            walk->end = explain_failure(&walker, site);
        site = caller;
    }
    walk->last_fp = walker.registers.values[REGISTER_FP];
}

static bool saves_pair(const struct frame_rule *rule)
{
    const struct saved_register *pc = &rule->saved[SAVED_PC], *fp = &rule->saved[SAVED_FP];
    return (pc->how == SAVED_AT_CFA || pc->how == SAVED_AT_REGISTER) && fp->how == pc->how &&
           pc->offset == fp->offset + WORD_SIZE;
}

bool rule_has_frame(const struct frame_rule *rule)
{
    // Where calls use a link register, unwind data does not say when the frame pointer is set. But
    // code that has saved the two as a pair sets it at once.
    if (HAS_LINK_REGISTER && saves_pair(rule))
        return true;
    return rule->cfa_base == REGISTER_FP || (rule->saved[SAVED_FP].how == SAVED_AT_REGISTER &&
                                             rule->saved[SAVED_FP].base == REGISTER_FP);
}

bool rule_is_frame_pointer(const struct frame_rule *rule)
{
    return rule->cfa_base == REGISTER_FP && rule->cfa_offset == 2 * WORD_SIZE &&
           rule->saved[SAVED_FP].offset == -2 * WORD_SIZE;
}

struct frame_rule rule_for_fixed_frame(uint32_t size)
{
    struct frame_rule rule = frame_pointer_rule;
    rule.cfa_base = REGISTER_SP;
    rule.cfa_offset = (int32_t)size;
    return rule;
}

struct frame_rule rule_at_entry(void)
{
    struct frame_rule rule = {PUSHED_BY_CALL, CFA_REGISTER, REGISTER_SP,
                              .saved[SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE}};
    if (HAS_LINK_REGISTER)
        rule.saved[SAVED_PC] = (struct saved_register){SAVED_IN_REGISTER, REGISTER_RETURN, 0};
    return rule;
}
