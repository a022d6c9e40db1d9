#include "runtimes/ruby/frames.h"

#include "arch/x86_64/instructions.h"
#include "base/cursor.h"

enum { FRAME_WORDS = 4, READ_AHEAD = 64 };

// Its entry saves three registers. Around some calls, as to its compiler, it saves more. Those are
// popped straight afterwards.
static int count_pops(struct code_query *query)
{
    AUTO_BUFFER code = {0};
    if (!query->is_return_address || !query->code->read(query->code, query->pc, READ_AHEAD, &code))
        return 0;
    int count = 0;
    struct instruction next = {0};
    for (struct cursor rest = cursor_over(buffer_span(&code));; cursor_skip(&rest, next.size)) {
        struct cursor ahead = rest;
        if (!x86_decode(cursor_rest(&ahead), 0, &next) ||
            (next.kind != INSTRUCTION_PLAIN && next.kind != INSTRUCTION_POP))
            return next.kind == INSTRUCTION_RETURN ? 0 : count;
        count += next.kind == INSTRUCTION_POP;
    }
}

struct frame_rule yjit_frame_rule(struct code_query *query)
{
    return (struct frame_rule){
        .cfa_how = CFA_REGISTER,
        .cfa_base = REGISTER_SP,
        .cfa_offset = (FRAME_WORDS + count_pops(query)) * WORD_SIZE,
        .saved = {[SAVED_PC] = {SAVED_AT_CFA, 0, -WORD_SIZE},
                  [SAVED_BASE] = {SAVED_AT_CFA, 0, -FRAME_WORDS * WORD_SIZE}},
    };
}
