#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/uniform_frames.h"
#include "unit.h"
#include "unwind/code_rules.h"

#define CODE(...)                                                                                  \
    ((struct span){(const char *)(const uint32_t[]){__VA_ARGS__},                                  \
                   sizeof((const uint32_t[]){__VA_ARGS__})})

enum { ADDRESS = 0x10000, SIZE = 4, FP = 29 };

// In these, sp is the base.
#define SIGN 0xd503233f       // paciasp
#define PUSH_PAIR 0xa9bf7bfd  // stp x29, x30, [sp, #-16]!
#define POP_PAIR 0xa8c17bfd   // ldp x29, x30, [sp], #16
#define STORE_PAIR 0xa9027bfd // stp x29, x30, [sp, #32]
#define LOAD_PAIR 0xa9427bfd  // ldp x29, x30, [sp, #32]
#define GROW 0xd100c3ff       // sub sp, sp, #48
#define SHRINK 0x9100c3ff     // add sp, sp, #48
#define DROP_SOME 0x8b216fff  // add sp, sp, x1, lsl #3
#define SET_FP 0x910003fd     // mov x29, sp
#define SP_FROM_FP 0x910003bf // mov sp, x29
#define CALL 0xd63f0000       // blr x0
#define JUMP_AWAY 0xd61f0220  // br x17
#define RETURN 0xd65f03c0
#define SIGNED_RETURN 0xd65f0bff
#define MULTIPLY 0x9b027c42
#define JUMP(words) (0x14000000 | ((words)&0x03ffffff))
#define BRANCH(words) (0xb4000000 | ((words)&0x7ffff) << 5)

// The CFA's base and offset, and then the return address's depth, or `lr`.
static void describe(const struct frame_rule *rule, struct buffer *text)
{
    buffer_format(text, "%s", text->count ? " " : "");
    if (!rule)
        buffer_format(text, "-");
    else if (rule->saved[SAVED_PC].how == SAVED_IN_REGISTER)
        buffer_format(text, "sp%d:lr", rule->cfa_offset);
    else
        buffer_format(text, "%s%d:%d", rule->cfa_base == FP ? "fp" : "sp", rule->cfa_offset,
                      -rule->saved[SAVED_PC].offset);
}

static void assert_table(const struct unwind_table *table, size_t size, const char *expected)
{
    AUTO_BUFFER found = {0};
    for (size_t offset = 0; offset < size; offset += SIZE)
        describe(unwind_table_find(table, table->base + offset), &found);
    assert_string_equal(buffer_text(&found), expected);
}

static void assert_trace(struct span code, const char *expected)
{
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    trace_function(&aarch64_arch, &table, code, ADDRESS, false);
    assert_table(&table, code.size, expected);
}

static void add_row(void *table, uint64_t offset, const struct frame_rule *rule)
{
    unwind_table_add(table, offset, rule);
}

static void assert_uniform(struct span code, uint32_t size, const char *expected)
{
    CLEANUP(unwind_table_deinit) struct unwind_table table = {0};
    a64_describe_uniform_frame(code, size, add_row, &table);
    assert_table(&table, code.size, expected);
}

struct memory {
    struct code_reader reader;
    struct span code;
};

static bool read_code(struct code_reader *reader, uint64_t address, size_t size,
                      struct buffer *bytes)
{
    struct cursor code = cursor_over(CONTAINER_OF(reader, struct memory, reader)->code);
    cursor_seek(&code, address - ADDRESS);
    bytes->count = 0;
    append(bytes, cursor_bytes(&code, MIN(size, cursor_left(&code))));
    return bytes->count;
}

// A guess ends with `?`, and `fp` stands for the frame pointer's own rule.
static void assert_inferred(struct span code, bool is_return_address, const char *expected)
{
    struct memory memory = {{read_code}, code};
    AUTO_BUFFER found = {0};
    for (size_t offset = 0; offset < code.size; offset += SIZE) {
        struct inference each =
            aarch64_arch.infer_rule(&memory.reader, ADDRESS + offset, is_return_address);
        if (each.finding == SHOWS_FRAME_POINTER)
            buffer_format(&found, "%sfp", found.count ? " " : "");
        else
            describe(each.finding ? &each.rule : NULL, &found);
        buffer_format(&found, "%s", each.finding == SHOWS_TAIL_CALL ? "?" : "");
    }
    assert_string_equal(buffer_text(&found), expected);
}

TEST(aarch64_rules_follow_the_link_register_to_the_stack_and_back)
{
    struct span code = CODE(SIGN, GROW, STORE_PAIR, CALL, LOAD_PAIR, SHRINK, SIGNED_RETURN);
    const char *rules = "sp0:lr sp0:lr sp48:lr sp48:8 sp48:8 sp48:lr sp0:lr";
    assert_inferred(code, false, rules);
    assert_trace(code, rules);
    assert_uniform(code, 48, rules);
}

TEST(aarch64_inference_trusts_no_link_register_after_a_call)
{
    assert_inferred(CODE(CALL, RETURN), false, "- sp0:lr");
    assert_inferred(CODE(POP_PAIR, RETURN), true, "sp16:8 -");
    // The call does not return, and the next function begins.
    assert_inferred(CODE(PUSH_PAIR, POP_PAIR, RETURN), true, "- sp16:8 -");
}

TEST(aarch64_inference_takes_a_frame_of_changing_size_by_its_pointer)
{
    assert_inferred(CODE(SET_FP, DROP_SOME, SP_FROM_FP, POP_PAIR, DROP_SOME, RETURN), false,
                    "sp16:8? fp fp sp16:8? sp0:lr? sp0:lr");
}

TEST(aarch64_inference_only_guesses_without_a_return)
{
    assert_inferred(CODE(MULTIPLY, JUMP_AWAY), false, "sp0:lr? sp0:lr?");
    assert_inferred(CODE(PUSH_PAIR, SET_FP, MULTIPLY, JUMP(-1)), false, "sp0:lr? sp16:8? - -");
    assert_inferred(CODE(POP_PAIR, JUMP_AWAY), false, "sp16:8 sp0:lr?");
}

TEST(aarch64_tracing_gives_nothing_for_a_fragment)
{
    assert_trace(CODE(MULTIPLY, POP_PAIR, RETURN), "- - -");
    assert_trace(CODE(PUSH_PAIR, SET_FP, CALL, JUMP(-1)), "sp0:lr sp16:8 fp16:8 fp16:8");
}

TEST(aarch64_uniform_frames_hold_where_nothing_leads)
{
    // A check ahead of the prologue, an epilogue, and then a handler of exceptions.
    assert_uniform(CODE(BRANCH(2), JUMP_AWAY, PUSH_PAIR, SET_FP, CALL, SP_FROM_FP, POP_PAIR,
                        DROP_SOME, RETURN, CALL),
                   0, "sp0:lr sp0:lr sp0:lr sp16:8 fp16:8 fp16:8 fp16:8 sp0:lr sp0:lr fp16:8");
    // The prologue comes after the body, and saves more above the pair.
    assert_uniform(CODE(JUMP(2), MULTIPLY, GROW, PUSH_PAIR, SET_FP, JUMP(-4)), 0,
                   "sp0:lr fp64:56 sp0:lr sp48:lr sp64:56 fp64:56");
    // A second entry, for a loop that is running.
    assert_uniform(CODE(GROW, STORE_PAIR, JUMP(0), GROW, STORE_PAIR, CALL), 48,
                   "sp0:lr sp48:lr sp48:8 sp0:lr sp48:lr sp48:8");
    assert_uniform(CODE(CALL, MULTIPLY), 0, "fp16:8 fp16:8");
}

TEST(aarch64_stubs_are_found_with_and_without_branch_protection)
{
    // adrp x16, the next page; ldr x17, [x16, #24]; add x16, x16, #24
    const uint32_t page = 0xb0000010, load = 0xf9400e11, add = 0x91006210;
    struct span stubs =
        CODE(page, load, add, JUMP_AWAY, 0xd503245f, page, load, add, JUMP_AWAY, 0xd503201f, page);
    assert_int_equal(aarch64_arch.stub_size(stubs, 0, 0), 16);
    assert_int_equal(aarch64_arch.stub_size(stubs, 16, 0), 24);
    assert_int_equal(aarch64_arch.slot_of_stub(stubs, ADDRESS), ADDRESS + 0x1018);
}

static void assert_text(uint32_t word, const char *target, const char *expected)
{
    AUTO_BUFFER text = {0};
    assert_true(aarch64_arch.format(CODE(word), ADDRESS, SYNTAX_INTEL, target, &text));
    assert_string_equal(buffer_text(&text), expected);
}

TEST(aarch64_text_names_targets_and_signatures)
{
    assert_text(BRANCH(2), "there", "cbz x0, there");
    assert_text(JUMP(2), "there", "b there");
    assert_text(PUSH_PAIR, NULL, "stp x29, x30, [sp, #-0x10]!");
    assert_text(SIGNED_RETURN, NULL, "retaa");
    struct instruction instruction;
    assert_false(aarch64_arch.decode(CODE(RETURN), ADDRESS + 2, &instruction));
    assert_false(arch_is_at_zeros(&aarch64_arch, CODE(0xd2800000))); // mov x0, #0
}

static bool have_one_shape(uint32_t a, uint32_t b)
{
    AUTO_BUFFER first = {0}, second = {0};
    aarch64_arch.append_shape(CODE(a), &first);
    aarch64_arch.append_shape(CODE(b), &second);
    return span_same(buffer_span(&first), buffer_span(&second));
}

TEST(aarch64_shapes_ignore_registers_targets_and_slots)
{
    assert_true(have_one_shape(MULTIPLY, 0x9b037c63) && have_one_shape(JUMP(2), JUMP(-9)));
    assert_true(have_one_shape(0xf94007e0, 0xf9400be1));  // ldr from [sp, #8] and [sp, #16]
    assert_false(have_one_shape(0xf9400420, 0xf9400820)); // the same from x1
    assert_false(have_one_shape(0x91000400, 0x91000800) || have_one_shape(GROW, SHRINK));
}
