#include "formats/cfi.h"

#include "arch/host.h"
#include "base/memory.h"
#include "formats/dwarf_codes.h"

struct remembered {
    struct frame_rule rules[16];
    int32_t far_offsets[16][SAVED_COUNT];
    size_t count;
};

static int slot_of(const struct cfi_run *run, uint64_t number)
{
    if (number == run->cie->return_column)
        return SAVED_PC;
    if (number == REGISTER_FP)
        return SAVED_FP;
    return number == REGISTER_BASE ? SAVED_BASE : -1;
}

// aarch64 saves its registers at the bottom of a frame, which may be further from the CFA than a
// rule can say. Such a slot is given from the CFA's own register instead.
static void place_far_slots(struct cfi_run *run)
{
    for (int slot = 0; slot < SAVED_COUNT; slot++) {
        int64_t offset = (int64_t)run->rule.cfa_offset + run->far_offsets[slot];
        bool fits = run->rule.cfa_how == CFA_REGISTER && offset == (int16_t)offset;
        if (run->far_offsets[slot])
            run->rule.saved[slot] = (struct saved_register){
                fits ? SAVED_AT_REGISTER : SAVED_UNSUPPORTED, run->rule.cfa_base, (int16_t)offset};
    }
}

static void save(struct cfi_run *run, uint64_t number, enum saved_how how, uint64_t base,
                 int64_t offset)
{
    int slot = slot_of(run, number);
    if (slot < 0)
        return;
    bool is_far = how == SAVED_AT_CFA && offset != (int16_t)offset && offset == (int32_t)offset;
    run->far_offsets[slot] = is_far ? (int32_t)offset : 0;
    if (base >= REGISTER_COUNT || offset != (int16_t)offset)
        how = SAVED_UNSUPPORTED;
    if (slot == SAVED_PC && how == SAVED_UNCHANGED && number < REGISTER_PC) {
        how = SAVED_IN_REGISTER;
        base = number;
    }
    run->rule.saved[slot] = (struct saved_register){(uint8_t)how, (uint8_t)base, (int16_t)offset};
    if (is_far)
        place_far_slots(run);
}

static void restore(struct cfi_run *run, uint64_t number)
{
    int slot = slot_of(run, number);
    if (slot < 0)
        return;
    run->rule.saved[slot] = run->cie->initial.saved[slot];
    run->far_offsets[slot] = 0;
}

static void set_cfa(struct cfi_run *run, enum cfa_how how, uint64_t base, int64_t offset,
                    uint64_t extra)
{
    bool fits = base < REGISTER_COUNT && offset == (int32_t)offset && extra <= UINT8_MAX;
    run->rule.cfa_how = (uint8_t)(fits ? how : CFA_UNKNOWN);
    run->rule.cfa_base = (uint8_t)base;
    run->rule.cfa_offset = (int32_t)offset;
    run->rule.cfa_extra = (uint8_t)extra;
    place_far_slots(run);
}

static int64_t scaled(const struct cfi_run *run, uint64_t factored)
{
    return (int64_t)(factored * (uint64_t)run->cie->data_alignment);
}

// Reads `DW_OP_bregN offset`. Any other operation gives a base that no register has.
static int64_t read_register_offset(struct cursor *expression, uint64_t *base)
{
    *base = (uint8_t)(cursor_u8(expression) - DW_OP_breg0);
    return cursor_sleb(expression);
}

static bool accept_operations(struct cursor *expression, const uint8_t *operations, size_t count)
{
    struct cursor ahead = *expression;
    if (!span_same(cursor_bytes(&ahead, count), (struct span){(const char *)operations, count}))
        return false;
    *expression = ahead;
    return true;
}

#define ACCEPT(expression, ...)                                                                    \
    accept_operations(expression, (const uint8_t[]){__VA_ARGS__},                                  \
                      sizeof((const uint8_t[]){__VA_ARGS__}))

// Real code uses three shapes of expression: the linker's for the PLT, and a load, with or without
// an addition, for signal frames and realigned stacks.
static void define_cfa_by_expression(struct cfi_run *run, struct cursor expression)
{
    uint64_t base, extra = 0;
    int64_t offset = read_register_offset(&expression, &base);
    enum cfa_how how = CFA_REGISTER;
    if (ACCEPT(&expression, DW_OP_deref)) {
        how = CFA_LOADED;
        if (ACCEPT(&expression, DW_OP_plus_uconst))
            extra = cursor_uleb(&expression);
    } else if (ACCEPT(&expression, DW_OP_breg0 + REGISTER_PC, 0, DW_OP_lit15, DW_OP_and)) {
        extra = (uint8_t)(cursor_u8(&expression) - DW_OP_lit0);
        how = ACCEPT(&expression, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus) ? CFA_PLT
                                                                               : CFA_UNKNOWN;
    }
    bool understood = !expression.failed && !cursor_left(&expression);
    set_cfa(run, understood ? how : CFA_UNKNOWN, base, offset, extra);
}

static void save_by_expression(struct cfi_run *run, uint64_t number, struct cursor expression)
{
    uint64_t base;
    int64_t offset = read_register_offset(&expression, &base);
    bool understood = !expression.failed && !cursor_left(&expression);
    save(run, number, understood ? SAVED_AT_REGISTER : SAVED_UNSUPPORTED, base, offset);
}

static void advance(struct cfi_run *run, uint64_t factored)
{
    uint64_t delta = MIN(factored * run->cie->code_alignment, run->end - run->address);
    if (delta && run->visit)
        run->visit(run->context, run->address, &run->rule);
    run->address += delta;
}

static bool execute_cfa_instruction(struct cfi_run *run, struct cursor *program, uint8_t opcode)
{
    const struct frame_rule *rule = &run->rule;
    uint64_t base = rule->cfa_base;
    switch (opcode) {
    case DW_CFA_def_cfa:
        base = cursor_uleb(program);
        set_cfa(run, CFA_REGISTER, base, (int64_t)cursor_uleb(program), 0);
        return true;
    case DW_CFA_def_cfa_sf:
        base = cursor_uleb(program);
        set_cfa(run, CFA_REGISTER, base, scaled(run, (uint64_t)cursor_sleb(program)), 0);
        return true;
    case DW_CFA_def_cfa_register:
        set_cfa(run, CFA_REGISTER, cursor_uleb(program), rule->cfa_offset, 0);
        return true;
    case DW_CFA_def_cfa_offset:
        set_cfa(run, rule->cfa_how, base, (int64_t)cursor_uleb(program), rule->cfa_extra);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        set_cfa(run, rule->cfa_how, base, scaled(run, (uint64_t)cursor_sleb(program)),
                rule->cfa_extra);
        return true;
    case DW_CFA_JITSCOPE_other_stack:
        set_cfa(run, CFA_ON_OTHER_STACK, base, rule->cfa_offset, 0);
        return true;
    case DW_CFA_def_cfa_expression:
        define_cfa_by_expression(run, cursor_split(program, cursor_uleb(program)));
        return true;
    default:
        return false;
    }
}

static bool execute_register_instruction(struct cfi_run *run, struct cursor *program,
                                         uint8_t opcode)
{
    uint64_t number = cursor_uleb(program);
    switch (opcode) {
    case DW_CFA_offset_extended:
        save(run, number, SAVED_AT_CFA, 0, scaled(run, cursor_uleb(program)));
        return true;
    case DW_CFA_offset_extended_sf:
        save(run, number, SAVED_AT_CFA, 0, scaled(run, (uint64_t)cursor_sleb(program)));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        save(run, number, SAVED_AT_CFA, 0, scaled(run, -cursor_uleb(program)));
        return true;
    case DW_CFA_restore_extended:
        restore(run, number);
        return true;
    case DW_CFA_undefined:
        save(run, number, SAVED_NOWHERE, 0, 0);
        return true;
    case DW_CFA_same_value:
        save(run, number, SAVED_UNCHANGED, 0, 0);
        return true;
    case DW_CFA_register:
        save(run, number, SAVED_IN_REGISTER, cursor_uleb(program), 0);
        return true;
    case DW_CFA_expression:
        save_by_expression(run, number, cursor_split(program, cursor_uleb(program)));
        return true;
    case DW_CFA_val_expression:
        cursor_skip(program, cursor_uleb(program));
        save(run, number, SAVED_UNSUPPORTED, 0, 0);
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_uleb(program);
        save(run, number, SAVED_UNSUPPORTED, 0, 0);
        return true;
    default:
        return false;
    }
}

static bool execute_one(struct cfi_run *run, struct cursor *program, struct remembered *remembered)
{
    uint8_t opcode = cursor_u8(program);
    uint8_t operand = opcode & 0x3f;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: // every return address is stripped of its signature
        return true;
    case DW_CFA_advance_loc:
        advance(run, operand);
        return true;
    case DW_CFA_advance_loc1:
        advance(run, cursor_u8(program));
        return true;
    case DW_CFA_advance_loc2:
        advance(run, cursor_u16(program));
        return true;
    case DW_CFA_advance_loc4:
        advance(run, cursor_u32(program));
        return true;
    case DW_CFA_offset:
        save(run, operand, SAVED_AT_CFA, 0, scaled(run, cursor_uleb(program)));
        return true;
    case DW_CFA_restore:
        restore(run, operand);
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        return true;
    case DW_CFA_remember_state:
        if (remembered->count == ARRAY_LENGTH(remembered->rules))
            return false;
        memcpy(remembered->far_offsets[remembered->count], run->far_offsets,
               sizeof run->far_offsets);
        remembered->rules[remembered->count++] = run->rule;
        return true;
    case DW_CFA_restore_state:
        if (remembered->count == 0)
            return false;
        run->rule = remembered->rules[--remembered->count];
        memcpy(run->far_offsets, remembered->far_offsets[remembered->count],
               sizeof run->far_offsets);
        return true;
    default:
        return execute_cfa_instruction(run, program, opcode) ||
               execute_register_instruction(run, program, opcode);
    }
}

struct cfi_run cfi_begin_cie(const struct eh_frame_cie *cie)
{
    struct cfi_run run = {.cie = cie, .rule.is_signal = cie->is_signal};
    save(&run, cie->return_column, SAVED_UNCHANGED, 0, 0);
    return run;
}

bool cfi_execute(struct cfi_run *run, struct cursor program)
{
    struct remembered remembered;
    remembered.count = 0;
    while (cursor_left(&program)) {
        if (!execute_one(run, &program, &remembered))
            return false;
    }
    return !program.failed;
}
