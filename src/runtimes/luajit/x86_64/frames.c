#include "runtimes/luajit/frames.h"

#include "arch/x86_64/infer.h"

enum { INTERPRETER_FRAME_SIZE = 10 * WORD_SIZE, SAVED_REGISTERS_SIZE = 32 * WORD_SIZE };

// A trace takes over the interpreter's frame, saves two more registers, and adds room for spills.
static struct frame_rule trace_rule(uint32_t spill_size)
{
    return rule_for_fixed_frame(INTERPRETER_FRAME_SIZE + 2 * WORD_SIZE + spill_size);
}

static bool has_code(struct code_query *query, uint64_t address, const char *bytes)
{
    AUTO_BUFFER code = {0};
    return query->code->read(query->code, address, strlen(bytes), &code) &&
           span_is(buffer_span(&code), bytes);
}

static enum code_owner classify_interpreter(struct code_query *query, struct code_site *site)
{
    if (!query->is_in_runtime || !query->rule || query->rule->cfa_offset != INTERPRETER_FRAME_SIZE)
        return CODE_NOT_OURS;
    if (query->is_return_address) {
        // `call rcx; test rax, rax` runs a C function under protection, as for the compiler.
        site->runs_no_frames = has_code(query, query->pc - 2, "\xff\xd1\x48\x85\xc0");
        // `mov rcx, [rbp+0x50]` finds the frame again, after a call on top of an exiting trace's.
        if (!has_code(query, query->pc, "\x48\x8b\x4d\x50"))
            return CODE_NOT_OURS;
        site->rule = trace_rule(SAVED_REGISTERS_SIZE);
    } else {
        // The small routines in its midst have no frame.
        struct inference inference = x86_infer_rule(query->code, query->pc, false);
        if (inference.finding != SHOWS_RETURN ||
            inference.rule.cfa_offset >= INTERPRETER_FRAME_SIZE)
            return CODE_NOT_OURS;
        site->runs_no_frames = true;
        site->rule = inference.rule;
    }
    site->source = RULE_CHECKED;
    return CODE_OURS;
}

// A trace makes its room as it begins, and gives it back before it jumps to another. An exit does
// not say which trace it has left, so that can only be tried without room and with the least.
static struct frame_rule second_rule(const struct code_query *query)
{
    if (!query->is_in_module)
        return trace_rule(0);
    return query->is_return_address ? trace_rule(SAVED_REGISTERS_SIZE + 2 * WORD_SIZE)
                                    : rule_for_fixed_frame(INTERPRETER_FRAME_SIZE);
}

const struct luajit_frames *const luajit_frames = &(const struct luajit_frames){
    {[VM_POSITION_REGISTER] = REGISTER_RBX,
     [VM_FRAME_REGISTER] = REGISTER_RDX,
     [VM_SPARE_FRAME_REGISTER] = REGISTER_FP},
    trace_rule,
    classify_interpreter,
    second_rule,
};
