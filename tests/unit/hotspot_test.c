#include "arch/registers.h"
#include "runtimes/hotspot/compiled_frames.h"
#include "runtimes/hotspot/interpreter_frames.h"
#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/names.h"
#include "runtimes/table.h"
#include "unit.h"
#include "unwind/table.h"

enum { ADDRESS = 0x10000 };

extern const struct runtime hotspot_runtime;

TEST(java_names_lose_their_addresses_and_keep_their_parameters_apart)
{
    AUTO_BUFFER text = {0};
    java_append_method(&text, span_of("a/B$C"), span_of("f"), span_of("([[ILa/D;Z)V"));
    assert_string_equal(buffer_text(&text), "a.B$C.f(int[][], a.D, boolean)");

    static const char *const cases[][3] = {
        {"a.B.f(int, a.D)", "a.B.f", "(int, a.D)"},
        {"java.lang.String[] a.B.<init>()", "a.B.<init>", "()"},
        {"a.B$$Lambda$1/0x00007f0001.run()", "a.B$$Lambda$1.run", "()"},
        {"a.B$$Lambda+0x00007f0001.run()", "a.B$$Lambda.run", "()"},
        {"a.B.it has spaces()", "a.B.it has spaces", "()"},
        {"I2C/C2I adapters(0xbb)", "I2C/C2I adapters", ""},
        {"StubRoutines (2)", "StubRoutines", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct code_name name;
        runtimes_parse_name(runtime_set_of(&hotspot_runtime), span_of(cases[i][0]), &name);
        assert_span_equal(buffer_span(&name.function), cases[i][1]);
        assert_span_equal(name.parameters, cases[i][2]);
        buffer_deinit(&name.function);
        runtimes_parse_name(0, span_of(cases[i][0]), &name);
        assert_span_equal(buffer_span(&name.function), cases[i][0]);
        buffer_deinit(&name.function);
    }
}

TEST(line_tables_in_both_encodings)
{
    // Line 300 at 0, then 301 at 5, then 290 at 45. The number 600 takes two digits.
    struct span tables[] = {BYTES(0xff, 0, 216, 6, 5 << 3 | 1, 0xff, 80, 21, 0, 9),
                            BYTES(0xff, 1, 217, 7, 5 << 3 | 1, 0xff, 81, 22, 0, 9)};
    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++) {
        CLEANUP(java_method_deinit) struct java_method method = {.bytecode_count = 50};
        java_method_decode_lines(&method, tables[i], i ? 20 : 17);
        assert_int_equal(method.lines.count, 3);
        static const uint32_t expected[][2] = {{0, 300}, {5, 301}, {45, 290}};
        for (size_t row = 0; row < ARRAY_LENGTH(expected); row++) {
            assert_int_equal(method.lines.items[row].position, expected[row][0]);
            assert_int_equal(method.lines.items[row].line, expected[row][1]);
        }
    }
}

// `depths` has a digit for each byte of code: how many words the CFA is above the stack pointer.
static void assert_depths(struct span code, uint32_t frame_size, const char *depths)
{
    AUTO_BUFFER section = {0};
    AUTO_BUFFER found = {0};
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    compiled_frames_describe(code, ADDRESS, frame_size, &section);
    unwind_table_init(&table, (struct eh_frame){buffer_span(&section), ADDRESS}, ADDRESS, 1);
    for (size_t i = 0; i < code.size; i++)
        buffer_format(&found, "%d", unwind_table_find(&table, ADDRESS + i)->cfa_offset / WORD_SIZE);
    assert_string_equal(buffer_text(&found), depths);
}

TEST(compiled_frames_in_each_shape)
{
#define BANG 0x89, 0x84, 0x24, 0, 0xc0, 0xfe, 0xff
#define POLL 0x49, 0x3b, 0x67, 0x28, 0x0f, 0x87, 1, 0, 0, 0
#define EXIT 0x48, 0x83, 0xc4, 0x10, 0x5d
    // A probe, a push and a subtraction. The 0x5d in the body is only part of an instruction.
    assert_depths(BYTES(BANG, 0x55, 0x48, 0x83, 0xec, 0x10, 0xb0, 0x5d, EXIT, POLL, 0xc3, 0x90), 32,
                  "1111111"
                  "1"
                  "2222"
                  "44"
                  "44442"
                  "1111111111"
                  "1"
                  "4");
    assert_depths(BYTES(0x48, 0x81, 0xec, 0x18, 0, 0, 0, 0x48, 0x89, 0x6c, 0x24, 0x10, EXIT, 0xc3),
                  32,
                  "1111111"
                  "44444"
                  "44442"
                  "1");
    // The same, once a jump has been written over its start.
    assert_depths(BYTES(0xe9, 1, 2, 3, 4, 0, 0, 0x48, 0x89, 0x6c, 0x24, 0x10, EXIT, 0xc3), 32,
                  "4444444"
                  "44444"
                  "44442"
                  "1");
    assert_depths(BYTES(0xff, 0x63, 0x40), 0, "111");
}

TEST(an_interpreted_frame_while_it_is_built_and_taken_down)
{
    // pop rax; push 0; push rax; push rbp; mov rbp, rsp; push r13; push 0; push rbx
    struct span entry =
        BYTES(0x58, 0x6a, 0, 0x50, 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55, 0x6a, 0, 0x53);
    assert_int_equal(interpreter_leaf_frame(17, entry, 0, true).caller.saved[SAVED_PC].base,
                     REGISTER_SP);
    struct interpreter_rule rule = interpreter_leaf_frame(17, entry, 3, true);
    assert_int_equal(rule.caller.saved[SAVED_PC].how, SAVED_IN_REGISTER);
    assert_int_equal(rule.caller.cfa_base, 13);
    rule = interpreter_leaf_frame(17, entry, 12, true);
    assert_int_equal(rule.caller.cfa_how, CFA_LOADED);
    assert_int_equal(rule.slots.places[FRAME_METHOD].how, SAVED_IN_REGISTER);
    assert_int_equal(interpreter_leaf_frame(17, entry, 13, true).slots.places[FRAME_METHOD].offset,
                     -24);

    // mov rbx, [rbp - 8]; leave; pop r13; mov rsp, rbx; jmp r13; nop
    struct span exit =
        BYTES(0x48, 0x8b, 0x5d, 0xf8, 0xc9, 0x41, 0x5d, 0x48, 0x8b, 0xe3, 0x41, 0xff, 0xe5, 0x90);
    assert_int_equal(interpreter_leaf_frame(17, exit, 4, false).caller.cfa_how, CFA_LOADED);
    rule = interpreter_leaf_frame(17, exit, 10, false);
    assert_int_equal(rule.caller.cfa_base, REGISTER_RBX);
    assert_int_equal(rule.caller.saved[SAVED_PC].base, 13);
    assert_int_equal(vm_slot_count(&rule.slots), 0);
    assert_int_equal(interpreter_leaf_frame(17, exit, 13, false).caller.cfa_how, CFA_LOADED);
}
