#include "arch/x86_64/plt_stubs.h"

#include "arch/x86_64/instructions.h"

#include <elf.h>

enum slot_content x86_slot_content(uint64_t relocation_type)
{
    if (relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT)
        return SLOT_SYMBOL;
    return relocation_type == R_X86_64_IRELATIVE ? SLOT_RESOLVER_RESULT : SLOT_OTHER;
}

uint64_t x86_slot_of_stub(struct span stub, uint64_t address)
{
    struct instruction instruction;
    for (size_t offset = 0; x86_decode((struct span){stub.data + offset, stub.size - offset},
                                       address + offset, &instruction);
         offset += instruction.size) {
        if (instruction.kind == INSTRUCTION_JUMP)
            return instruction.slot;
    }
    return 0;
}

size_t x86_stub_size(struct span section, size_t offset, uint64_t stated_size)
{
    (void)offset;
    if (stated_size == 8 || stated_size == 16)
        return stated_size;
    // Where the linker does not state a size, a second jump after 8 bytes gives it away.
    return section.size % 16 || x86_slot_of_stub((struct span){section.data + 8, 8}, 1) ? 8 : 16;
}
