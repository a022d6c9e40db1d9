#include "arch/aarch64/operands.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/decoder.h"

// The fixed address that the code before `offset` has left in a register, or 0.
static uint64_t address_in(struct span function, uint64_t address, size_t offset, uint8_t number)
{
    uint64_t added = 0;
    struct a64_instruction earlier;
    for (; offset >= A64_SIZE && a64_decode_at(function, address, offset - A64_SIZE, &earlier);
         offset -= A64_SIZE) {
        const struct transfer *transfer = &earlier.transfer;
        if (!(earlier.general.written >> number & 1))
            continue;
        if (transfer->kind != ADDS)
            return transfer->kind == TAKES_ADDRESS ? transfer->address + added : 0;
        added += (uint64_t)transfer->offset;
        number = transfer->base;
    }
    return 0;
}

uint64_t a64_data_operand(struct span function, uint64_t address, size_t offset)
{
    struct a64_instruction instruction;
    if (!a64_decode_at(function, address, offset, &instruction))
        return 0;
    const struct transfer *transfer = &instruction.transfer;
    bool takes_page = transfer->kind == TAKES_ADDRESS && instruction.word >> 31;
    if (transfer->kind == MOVES_NOTHING || transfer->base == REGISTER_SP || takes_page)
        return 0;
    if (transfer->base == NO_REGISTER)
        return transfer->address;
    uint64_t base = address_in(function, address, offset, transfer->base);
    return base || transfer->kind != ADDS ? base + (uint64_t)transfer->offset : 0;
}
