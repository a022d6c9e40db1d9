#include "arch/aarch64/shape.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/decoder.h"

enum {
    TARGET = 0x1f,
    SOURCE = 0x1f << 5,
    THIRD = 0x1f << 10,
    SECOND = 0x1f << 16,
};

// The first class that an instruction is in says which of its bits do not count.
static const struct {
    uint32_t mask, value, ignored, ignored_on_stack;
} classes[] = {
    {0x7c000000, 0x14000000, 0x03ffffff, 0},                       // b, bl
    {0xff000000, 0x54000000, 0x00ffffe0, 0},                       // b.cond
    {0x7e000000, 0x34000000, 0x00ffffff, 0},                       // cbz
    {0x7e000000, 0x36000000, 0x0007ffff, 0},                       // tbz
    {0xfe000000, 0xd6000000, SOURCE, 0},                           // br, blr, ret
    {0x1c000000, 0x14000000, 0, 0},                                // the rest of that group
    {0x1f000000, 0x10000000, 0x60ffffff, 0},                       // adr, adrp
    {0x9f800000, 0x92800000, 0x001fffff, 0},                       // a part of a wide constant
    {0x1f800000, 0x12800000, TARGET, 0},                           // a narrow one
    {0x1c000000, 0x10000000, TARGET | SOURCE, 0},                  // arithmetic with a constant
    {0x3b000000, 0x18000000, 0x00ffffff, 0},                       // a literal
    {0x3a000000, 0x28000000, TARGET | SOURCE | THIRD, 0x003f8000}, // a pair
    {0x3b000000, 0x39000000, TARGET | SOURCE, 0x003ffc00},         // at a scaled offset
    {0x3b200000, 0x38000000, TARGET | SOURCE, 0x001ff000},         // at an unscaled one
    {0x1f000000, 0x1b000000, TARGET | SOURCE | SECOND | THIRD, 0}, // multiplications
    {0x1fe00800, 0x1a400800, SOURCE, 0},                           // ccmp with a constant
    {0x1fe00000, 0x1a400000, SOURCE | SECOND, 0},                  // and with a register
    {0x5fe00000, 0x5ac00000, TARGET | SOURCE, 0},                  // one operand, such as clz
    {0x5f20fc00, 0x1e200000, TARGET | SOURCE, 0},                  // conversions
    {0x5f207c00, 0x1e204000, TARGET | SOURCE, 0},                  // such as fsqrt
    {0, 0, TARGET | SOURCE | SECOND, 0},
};

void a64_append_shape(struct span code, struct buffer *shape)
{
    struct a64_instruction instruction;
    if (!a64_decode_at(code, 0, 0, &instruction)) {
        buffer_append(shape, code.data, code.size);
        return;
    }
    size_t i = 0;
    while ((instruction.word & classes[i].mask) != classes[i].value)
        i++;
    uint32_t base = a64_field(instruction.word, 5, 5);
    bool is_on_stack = classes[i].ignored_on_stack && (base == REGISTER_SP || base == REGISTER_FP);
    buffer_u32(shape, instruction.word & ~classes[i].ignored &
                          ~(is_on_stack ? classes[i].ignored_on_stack : 0));
    buffer_u8(shape,
              (uint8_t)((uint32_t)is_on_stack << 1 | instruction.general.written >> REGISTER_SP));
}
