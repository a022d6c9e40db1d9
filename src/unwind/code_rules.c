#include "unwind/code_rules.h"

#include "arch/common/tracer.h"

bool infer_rule(const struct arch *arch, struct code_site *site, struct code_reader *reader,
                uint64_t pc, bool is_return_address)
{
    struct inference inference = arch->infer_rule(reader, pc, is_return_address);
    if (inference.finding == SHOWS_RETURN || inference.finding == SHOWS_TAIL_CALL) {
        site->source = inference.finding == SHOWS_RETURN ? RULE_INFERRED : RULE_GUESSED;
        site->rule = inference.rule;
        site->has_frame = inference.has_frame;
    } else {
        site->source = RULE_FRAME_POINTER;
        site->has_frame = true;
    }
    return inference.finding != SHOWS_NOTHING;
}

static void add_row(void *table, uint64_t address, const struct frame_rule *rule)
{
    unwind_table_add(table, address, rule);
}

void trace_function(const struct arch *arch, struct unwind_table *table, struct span code,
                    uint64_t address, bool is_surely_entry)
{
    *table = (struct unwind_table){.base = address};
    if (code.size <= LARGEST_TRACED_FUNCTION)
        tracer_run(arch->frame_model, code, address, is_surely_entry, add_row, table);
}
