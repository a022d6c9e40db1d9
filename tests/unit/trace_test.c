#include "arch/x86_64/x86_64.h"
#include "unit.h"
#include "unwind/code_rules.h"

enum { ADDRESS = 0x10000 };

// A character for each byte: the CFA's distance in words from rsp as a digit, or from rbp as a
// letter from A, or a dash where there is no rule.
static void assert_trace(struct span code, const char *expected)
{
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    trace_function(&x86_64_arch, &table, code, ADDRESS, false);
    AUTO_BUFFER found = {0};
    for (size_t i = 0; i < code.size; i++) {
        const struct frame_rule *rule = unwind_table_find(&table, ADDRESS + i);
        int first = rule && rule->cfa_base == REGISTER_FP ? 'A' - 1 : '0';
        buffer_u8(&found, (uint8_t)(rule ? first + rule->cfa_offset / WORD_SIZE : '-'));
    }
    assert_string_equal(buffer_text(&found), expected);
}

TEST(tracing_follows_a_loop_that_never_ends)
{
    // push rbx; sub rsp, 16; call rax; jmp to the call
    assert_trace(BYTES(0x53, 0x48, 0x83, 0xec, 0x10, 0xff, 0xd0, 0xeb, 0xfc), "122224444");
}

TEST(tracing_prefers_a_branch_to_what_follows_a_call)
{
    // jz to the ret; push rbx; call rax, which never returns; ret
    assert_trace(BYTES(0x74, 3, 0x53, 0xff, 0xd0, 0xc3), "111221");
}

TEST(tracing_reaches_the_cases_of_a_switch)
{
    // push rbx; jmp rax; then two cases of pop rbx; ret
    assert_trace(BYTES(0x53, 0xff, 0xe0, 0x5b, 0xc3, 0x5b, 0xc3), "1222121");
}

TEST(tracing_takes_a_frame_pointer_wherever_it_points)
{
    // push rax; push rbp; mov rbp, rsp; and rsp, -16; leave; pop rax; ret
    assert_trace(BYTES(0x50, 0x55, 0x48, 0x8b, 0xec, 0x48, 0x83, 0xe4, 0xf0, 0xc9, 0x58, 0xc3),
                 "12333CCCCC21");
}

TEST(tracing_gives_nothing_for_a_fragment_or_a_growing_stack)
{
    assert_trace(BYTES(0x90, 0xeb, 0xfd), "---");               // nop; jmp to it
    assert_trace(BYTES(0x53, 0xc3), "--");                      // push rbx; ret
    assert_trace(BYTES(0x50, 0x75, 0xfd, 0xff, 0xe0), "-----"); // push rax; jnz to it; jmp rax
}
