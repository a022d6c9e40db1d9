#include "arch/x86_64/x86_64.h"
#include "unit.h"
#include "unwind/call_chain.h"
#include "unwind/code_rules.h"
#include "unwind/table.h"

#include <dwarf.h>

enum { CODE = 0x1000, CALLER = 0x5000, ROOT = 0x6000, STACK = 0x70000 };

// One CIE, and one FDE with absolute addresses for 64 bytes at CODE.
static void build_table(struct unwind_table *table, struct span program, size_t cut)
{
    AUTO_BUFFER section = {0};
    append(&section, BYTES(14, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1));
    buffer_u32(&section, (uint32_t)(20 + program.size));
    buffer_u32(&section, (uint32_t)section.count);
    append(&section, WORDS(CODE, 64));
    append(&section, program);
    // An exact copy, so that a sanitizer sees any read past it.
    AUTO_FREE char *exact = memory_copy(section.items, section.count - cut);
    unwind_table_init(table, (struct eh_frame){{exact, section.count - cut}, 0}, 0, UINT64_MAX);
}

TEST(rows_follow_remembered_state)
{
    struct span program = BYTES(0x41, 0x0e, 16, 0x86, 2, 0x44, DW_CFA_remember_state, 0x0e, 8, 0xc6,
                                0x41, DW_CFA_restore_state);
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    build_table(&table, program, 0);
    static const int expected[][3] = {{0, 8, 0}, {1, 16, -16}, {5, 8, 0}, {63, 16, -16}};
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++) {
        const struct frame_rule *rule = unwind_table_find(&table, CODE + (uint64_t)expected[i][0]);
        assert_int_equal(rule->cfa_offset, expected[i][1]);
        assert_int_equal(rule->saved[SAVED_FP].offset, expected[i][2]);
    }
    assert_null(unwind_table_find(&table, CODE - 1));
    assert_null(unwind_table_find(&table, CODE + 64));
    uint64_t start, size;
    assert_true(unwind_table_find_function(&table, CODE + 5, &start, &size));
    assert_true(start == CODE && size == 64);

    for (size_t cut = 1; cut < 42 + program.size; cut++) {
        unwind_table_deinit(&table);
        build_table(&table, program, cut);
        assert_null(unwind_table_find(&table, CODE));
    }
}

TEST(a_slot_far_from_the_cfa_is_given_from_the_stack_pointer)
{
    // A frame of 128 KB with the return address at its bottom, which then grows by 16 bytes.
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    build_table(&table, BYTES(0x0e, 0x80, 0x80, 8, 0x90, 0x80, 0x80, 1, 0x41, 0x0e, 0x90, 0x80, 8),
                0);
    for (int step = 0; step < 2; step++) {
        struct saved_register pc =
            unwind_table_find(&table, CODE + (uint64_t)step)->saved[SAVED_PC];
        assert_true(pc.how == SAVED_AT_REGISTER && pc.base == REGISTER_SP);
        assert_int_equal(pc.offset, 16 * step);
    }
}

TEST(rows_stop_at_an_instruction_that_is_not_understood)
{
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    build_table(&table, BYTES(0x44, 0x3f, 0), 0);
    assert_non_null(unwind_table_find(&table, CODE + 3));
    assert_null(unwind_table_find(&table, CODE + 4));
}

// A world of three functions: the one under test, its caller, and the root.
struct world {
    struct site_resolver resolver;
    struct code_reader reader;
    struct span code;
    struct code_site tested, caller, root, nowhere;
    bool caller_lacks_call;
};

static struct code_site *find(struct site_resolver *resolver, uint64_t pc, bool is_return_address)
{
    (void)is_return_address;
    struct world *world = CONTAINER_OF(resolver, struct world, resolver);
    if (pc - CODE < 64)
        return &world->tested;
    return pc == CALLER ? &world->caller : pc == ROOT ? &world->root : &world->nowhere;
}

static enum call_check check_call(struct site_resolver *resolver, struct code_site *site)
{
    struct world *world = CONTAINER_OF(resolver, struct world, resolver);
    return site == &world->caller && world->caller_lacks_call ? CALL_ABSENT : CALL_PRESENT;
}

static bool read_code(struct code_reader *reader, uint64_t address, size_t size,
                      struct buffer *bytes)
{
    struct span code = CONTAINER_OF(reader, struct world, reader)->code;
    bytes->count = 0;
    if (address - CODE < code.size)
        buffer_append(bytes, code.data + (address - CODE), MIN(size, code.size - (address - CODE)));
    return bytes->count;
}

static struct world make_world(struct span code)
{
    return (struct world){
        .resolver = {.find = find, .check_call = check_call},
        .reader = {read_code},
        .code = code,
        .tested = {.is_code = true, .has_frame = true},
        .caller = {.is_code = true, .has_frame = true},
        .root = {.is_code = true, .is_root = true},
    };
}

// One letter for each frame, or '_' for a gap. Consumes the walk.
static void assert_walk(struct world *world, struct walk *walk, const char *frames,
                        enum walk_end end)
{
    AUTO_BUFFER letters = {0};
    vec_each (frame, &walk->frames)
        buffer_u8(&letters, !frame->site                    ? '_'
                            : frame->site == &world->tested ? 't'
                            : frame->site == &world->caller ? 'c'
                                                            : 'r');
    walk_deinit(walk);
    assert_string_equal(buffer_text(&letters), frames);
    assert_int_equal(walk->end, end);
}

// The caller's frame, the last two words of every stack here, leads to the root.
static struct walk walk_from(struct world *world, uint64_t pc, struct span stack, uint64_t fp_word,
                             uint64_t limit)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, pc);
    registers_set(&registers, REGISTER_SP, STACK);
    registers_set(&registers, REGISTER_FP, STACK + 8 * fp_word);
    registers_set(&registers, 10, CALLER);
    struct walk walk = {0};
    walk_stack_copy(&walk, &world->resolver, &registers, (struct stack_copy){stack, limit});
    return walk;
}

TEST(plt_rule_knows_when_the_stub_has_pushed)
{
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    build_table(&table, BYTES(0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22),
                0);
    struct world world = make_world(span_of(""));
    world.tested.source = RULE_TABLE;
    world.tested.rule = *unwind_table_find(&table, CODE);
    struct walk walk = walk_from(&world, CODE + 6, WORDS(CALLER, 0, ROOT), 1, 4096);
    assert_walk(&world, &walk, "tcr", WALK_COMPLETE);
    walk = walk_from(&world, CODE + 11, WORDS(3, CALLER, 0, ROOT), 2, 4096);
    assert_walk(&world, &walk, "tcr", WALK_COMPLETE);
}

TEST(inference_finds_the_caller_at_every_instruction_of_a_function)
{
    // push rbp; mov rbp, rsp; sub rsp, 8; nop; leave; ret
    struct world world =
        make_world(BYTES(0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 8, 0x90, 0xc9, 0xc3));
    const struct {
        uint64_t offset;
        struct span stack;
        uint64_t fp_word;
        bool has_frame;
    } cases[] = {
        {0, WORDS(CALLER, 0, ROOT), 1, false},
        {1, WORDS(STACK + 16, CALLER, 0, ROOT), 2, false},
        {4, WORDS(STACK + 16, CALLER, 0, ROOT), 0, true},
        {8, WORDS(ROOT /* stale */, STACK + 24, CALLER, 0, ROOT), 1, true},
        {10, WORDS(CALLER, 0, ROOT), 1, false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        infer_rule(&x86_64_arch, &world.tested, &world.reader, CODE + cases[i].offset, false);
        assert_int_equal(world.tested.has_frame, cases[i].has_frame);
        struct walk walk =
            walk_from(&world, CODE + cases[i].offset, cases[i].stack, cases[i].fp_word, 4096);
        assert_walk(&world, &walk, "tcr", WALK_COMPLETE);
    }
}

TEST(inference_follows_a_return_address_that_is_moved)
{
    // pop r10; lea rsp, [rsp+rcx*8]; push r10; ret
    struct world world = make_world(BYTES(0x41, 0x5a, 0x48, 0x8d, 0x24, 0xcc, 0x41, 0x52, 0xc3));
    infer_rule(&x86_64_arch, &world.tested, &world.reader, CODE + 2, false);
    struct walk walk = walk_from(&world, CODE + 2, WORDS(1, 0, ROOT), 1, 4096);
    assert_walk(&world, &walk, "tcr", WALK_COMPLETE);

    // push rdx; push [rsp+8]; jmp rcx
    world = make_world(BYTES(0x52, 0xff, 0x74, 0x24, 8, 0xff, 0xe1));
    infer_rule(&x86_64_arch, &world.tested, &world.reader, CODE, false);
    walk = walk_from(&world, CODE, WORDS(CALLER, 0, ROOT), 1, 4096);
    assert_walk(&world, &walk, "tcr", WALK_COMPLETE);
}

TEST(a_guessed_caller_needs_a_call_before_it)
{
    struct world world = make_world(BYTES(0xff, 0xe1)); // jmp rcx
    world.caller_lacks_call = true;
    infer_rule(&x86_64_arch, &world.tested, &world.reader, CODE, false);
    struct walk walk = walk_from(&world, CODE, WORDS(CALLER, 0, ROOT), 1, 4096);
    assert_walk(&world, &walk, "tr", WALK_COMPLETE);
}

TEST(a_walk_says_how_it_ended)
{
    struct world world = make_world(span_of(""));
    struct walk walk = walk_from(&world, CODE, WORDS(STACK + 800, CALLER), 0, 16);
    assert_walk(&world, &walk, "tc", WALK_COPY_LIMIT);
    walk = walk_from(&world, CODE, WORDS(STACK + 800, CALLER), 0, 4096);
    assert_walk(&world, &walk, "tc", WALK_SHORT_COPY);
    walk = walk_from(&world, CODE, WORDS(STACK << 8, CALLER), 0, 4096);
    assert_walk(&world, &walk, "tc", WALK_NO_RULE);
    walk = walk_from(&world, CODE, WORDS(STACK, CALLER), 0, 4096); // a loop
    assert_walk(&world, &walk, "tc", WALK_NO_RULE);
    walk = walk_from(&world, CODE, span_of(""), 0, 4096);
    assert_walk(&world, &walk, "t", WALK_UNREADABLE_STACK);
}

TEST(a_call_chain_shows_where_it_skips_a_frame)
{
    struct world world = make_world(span_of(""));
    struct walk walk = {0};
    walk_call_chain(&walk, &world.resolver, WORDS(CODE, CALLER, ROOT, 0xbad), true, NO_LINK);
    assert_walk(&world, &walk, "tcr", WALK_COMPLETE);
    walk_call_chain(&walk, &world.resolver, WORDS(CODE, CALLER), true, NO_LINK);
    assert_walk(&world, &walk, "tc", WALK_FRAME_LIMIT);
    walk_call_chain(&walk, &world.resolver, WORDS(CODE, 0xbad, ROOT), true, NO_LINK);
    assert_walk(&world, &walk, "t", WALK_NO_FRAME_POINTER);
    world.tested.has_frame = false;
    walk_call_chain(&walk, &world.resolver, WORDS(CODE, ROOT), false, NO_LINK);
    assert_walk(&world, &walk, "t_r", WALK_NO_FRAME_POINTER);
}
