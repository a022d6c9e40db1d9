#include "runtimes/node/frames.h"

#include "arch/host.h"

// From the frame pointer.
enum { OWNER_SLOT = -2 * WORD_SIZE, BYTECODE_SLOT = -4 * WORD_SIZE, OFFSET_SLOT = -5 * WORD_SIZE };

static struct saved_register in_frame(int offset)
{
    return (struct saved_register){SAVED_AT_REGISTER, REGISTER_FP, (int16_t)offset};
}

struct vm_slots frame_slots_of_function(uint8_t shared_offset, int8_t feedback_slot)
{
    return (struct vm_slots){
        {in_frame(OWNER_SLOT)}, (uint16_t)(shared_offset - 1), in_frame(feedback_slot)};
}

// A bytecode's handler saves the offset in the frame only before it calls something.
struct vm_slots frame_slots_of_interpreter(uint8_t shared_offset, int8_t feedback_slot)
{
    struct vm_slots slots = frame_slots_of_function(shared_offset, feedback_slot);
    slots.places[FRAME_BYTECODE] = in_frame(BYTECODE_SLOT);
    slots.places[FRAME_SAVED_OFFSET] = in_frame(OFFSET_SLOT);
    slots.places[FRAME_OFFSET] =
        (struct saved_register){SAVED_IN_REGISTER, v8_conventions.offset_register, 0};
    return slots;
}

struct vm_slots frame_slots_of_regexp(uint32_t major_version)
{
    int slot = major_version > 10 ? v8_conventions.regexp_slot : v8_conventions.old_regexp_slot;
    return (struct vm_slots){.places = {in_frame(slot)}};
}

struct vm_slots frame_slots_of_owner(void)
{
    return (struct vm_slots){.places = {in_frame(OWNER_SLOT)}};
}
