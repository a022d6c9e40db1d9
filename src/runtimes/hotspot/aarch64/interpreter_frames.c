#include "runtimes/hotspot/interpreter_frames.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/decoder.h"

enum {
    METHOD_REGISTER = 12,
    POSITION_REGISTER = 22,
    SMALLEST_FRAME = 8 * WORD_SIZE,
};

// JDK 9 added two slots, for the class's mirror and for alignment.
static int16_t position_slot(uint32_t version)
{
    return version == 8 ? -7 * WORD_SIZE : -9 * WORD_SIZE;
}

// What holds the caller's stack pointer on entry.
static uint8_t caller_sp_register(uint32_t version)
{
    return version < 20 ? 13 : 19;
}

struct interpreter_rule interpreter_whole_frame(uint32_t version, bool is_leaf)
{
    return interpreter_frame_with(position_slot(version),
                                  is_leaf ? POSITION_REGISTER : NO_REGISTER);
}

static struct interpreter_rule without_frame(uint8_t caller_sp)
{
    return (struct interpreter_rule){
        .caller = {0, CFA_REGISTER, caller_sp,
                   .saved = {[SAVED_PC] = {SAVED_IN_REGISTER, REGISTER_LR, 0},
                             [SAVED_BASE].how = SAVED_NOWHERE}}};
}

struct reading {
    uint32_t version;
    struct interpreter_rule rule;
    enum { BEFORE_FRAME, FILLING_FRAME, IN_FRAME, AFTER_FRAME } stage;
    uint8_t caller_sp; // the register that has it, or NO_REGISTER
};

static bool moves(const struct transfer *transfer, unsigned kind, uint8_t number)
{
    return transfer->kind == kind &&
           (transfer->registers[0] == number || transfer->registers[1] == number);
}

// The entry fills most of the frame, sets the frame pointer, and then stores the caller's stack
// pointer.
static void follow_entry(struct reading *reading, const struct transfer *transfer)
{
    struct interpreter_rule whole = interpreter_whole_frame(reading->version, true);
    if (moves(transfer, ADDS, REGISTER_FP) && transfer->offset >= SMALLEST_FRAME) {
        memcpy(reading->rule.caller.saved, whole.caller.saved, sizeof whole.caller.saved);
        reading->stage = FILLING_FRAME;
    } else if (reading->stage == FILLING_FRAME && moves(transfer, STORES, reading->caller_sp)) {
        *reading = (struct reading){reading->version, whole, IN_FRAME, NO_REGISTER};
    }
}

// The exit loads the caller's stack pointer, leaves the frame, and returns or jumps.
static void follow_exit(struct reading *reading, const struct a64_instruction *instruction)
{
    const struct transfer *transfer = &instruction->transfer;
    if (instruction_ends_block(&instruction->general)) {
        *reading =
            (struct reading){reading->version, interpreter_whole_frame(reading->version, true),
                             IN_FRAME, NO_REGISTER};
    } else if (transfer->kind == LOADS && transfer->base == REGISTER_FP &&
               transfer->offset == CALLER_SP_SLOT) {
        reading->caller_sp = transfer->registers[0];
    } else if (moves(transfer, LOADS, REGISTER_FP) && reading->caller_sp != NO_REGISTER) {
        reading->rule = without_frame(reading->caller_sp);
        reading->stage = AFTER_FRAME;
    } else if (reading->stage == AFTER_FRAME && instruction->general.written >> REGISTER_SP) {
        reading->rule = without_frame(REGISTER_SP);
    }
}

struct interpreter_rule interpreter_leaf_frame(uint32_t version, struct span code, size_t offset,
                                               bool is_method_entry)
{
    struct reading reading = {version, interpreter_whole_frame(version, true), IN_FRAME,
                              NO_REGISTER};
    if (is_method_entry) {
        uint8_t caller_sp = caller_sp_register(version);
        reading = (struct reading){version, without_frame(caller_sp), BEFORE_FRAME, caller_sp};
        reading.rule.slots.places[FRAME_METHOD] =
            (struct saved_register){SAVED_IN_REGISTER, METHOD_REGISTER, 0};
    }
    struct a64_instruction next;
    for (size_t done = 0; done < MIN(offset, code.size); done += A64_SIZE) {
        if (!a64_decode_at(code, 0, done, &next))
            continue; // the data of a failed check
        if (reading.stage < IN_FRAME)
            follow_entry(&reading, &next.transfer);
        else
            follow_exit(&reading, &next);
    }
    return reading.rule;
}
