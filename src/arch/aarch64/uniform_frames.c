#include "arch/aarch64/uniform_frames.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/frame_model.h"

enum { LONGEST_PROLOGUE = 64 * A64_SIZE, RECORD_SIZE = 2 * WORD_SIZE };

struct layout {
    size_t entry;  // the offset where the prologue begins
    size_t framed; // and where it has saved the return address
    struct traced_frame body;
};

// The code may begin with a jump over its body.
static size_t find_entry(struct span code)
{
    struct a64_instruction first;
    return a64_decode_at(code, 0, 0, &first) && first.general.kind == INSTRUCTION_JUMP &&
                   first.general.target < code.size
               ? first.general.target
               : 0;
}

// Code that takes over a running loop has no prologue, and gets the usual frame.
static struct layout find_layout(struct span code, uint32_t size)
{
    size_t entry = size ? 0 : find_entry(code);
    struct layout layout = {
        entry,
        entry,
        {size ? (int32_t)size : LOST, size ? 0 : RECORD_SIZE, RECORD_SIZE, WORD_SIZE}};
    struct traced_frame frame = a64_frame_model.entry;
    struct a64_instruction next;
    for (size_t offset = entry;
         offset < entry + LONGEST_PROLOGUE && !frame.fp && a64_decode_at(code, 0, offset, &next) &&
         next.general.kind != INSTRUCTION_CALL;
         offset += A64_SIZE) {
        bool was_framed = frame.pc_slot > 0;
        if (was_framed && (next.general.target || instruction_ends_block(&next.general)))
            break;
        a64_change_frame(&frame, &next);
        layout.framed = !was_framed && frame.pc_slot > 0 ? offset + A64_SIZE : layout.framed;
    }
    if (frame.fp && frame.pc_slot > 0)
        layout.body = (struct traced_frame){layout.body.sp, frame.fp, frame.fp_slot, frame.pc_slot};
    return layout;
}

// A second prologue, as for entering a running loop, makes room and then saves the two registers.
static bool begins_prologue(struct span code, size_t offset, uint32_t size,
                            const struct transfer *first)
{
    struct a64_instruction second;
    return size && first->kind == ADDS && first->registers[0] == REGISTER_SP &&
           first->offset == -(int32_t)size && a64_decode_at(code, 0, offset + A64_SIZE, &second) &&
           second.transfer.kind == STORES && second.transfer.registers[1] == REGISTER_LR;
}

// Puts in place of what an instruction has lost what is known all the same.
static void restore_knowledge(struct traced_frame *frame, const struct traced_frame *body)
{
    if (frame->pc_slot == LOST || (frame->pc_slot && !frame->fp && frame->sp == LOST))
        *frame = *body;
    else if (!frame->pc_slot && frame->sp == LOST) // it drops its arguments
        frame->sp = 0;
}

void a64_describe_uniform_frame(struct span code, uint32_t size, rule_visitor *visit, void *context)
{
    struct layout layout = find_layout(code, size);
    struct traced_frame frame = layout.body;
    struct frame_rule last = {0};
    for (size_t offset = 0; offset < code.size; offset += A64_SIZE) {
        struct a64_instruction next = {.general.kind = INSTRUCTION_TRAP};
        a64_decode_at(code, 0, offset, &next);
        bool is_entry = offset == layout.entry ? layout.framed > offset : !offset;
        if (is_entry || begins_prologue(code, offset, size, &next.transfer))
            frame = a64_frame_model.entry;
        struct frame_rule rule = traced_frame_rule(&a64_frame_model, frame);
        if (memcmp(&rule, &last, sizeof rule) != 0)
            visit(context, offset, &rule);
        last = rule;
        a64_change_frame(&frame, &next);
        restore_knowledge(&frame, &layout.body);
        if (instruction_ends_block(&next.general) &&
            offset - layout.entry >= layout.framed - layout.entry)
            frame = layout.body;
    }
}
