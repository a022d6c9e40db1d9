#include "arch/aarch64/plt_stubs.h"

#include "arch/aarch64/decoder.h"
#include "arch/aarch64/operands.h"

#include <elf.h>

enum { LONGEST_STUB = 32 };

enum slot_content a64_slot_content(uint64_t relocation_type)
{
    if (relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT)
        return SLOT_SYMBOL;
    return relocation_type == R_AARCH64_IRELATIVE ? SLOT_RESOLVER_RESULT : SLOT_OTHER;
}

// The first is longer than the rest, and branch protection lengthens them all.
size_t a64_stub_size(struct span section, size_t offset, uint64_t stated_size)
{
    (void)stated_size;
    struct a64_instruction next;
    bool has_jumped = false;
    size_t size = 0;
    for (; size < LONGEST_STUB && a64_decode_at(section, 0, offset + size, &next) &&
           (!has_jumped || next.general.traits & IS_PADDING);
         size += A64_SIZE)
        has_jumped |= next.general.kind == INSTRUCTION_JUMP;
    return MAX(size, (size_t)A64_SIZE);
}

uint64_t a64_slot_of_stub(struct span stub, uint64_t address)
{
    struct a64_instruction each;
    for (size_t offset = 0; a64_decode_at(stub, address, offset, &each); offset += A64_SIZE) {
        if (each.transfer.kind == LOADS)
            return a64_data_operand(stub, address, offset);
    }
    return 0;
}
