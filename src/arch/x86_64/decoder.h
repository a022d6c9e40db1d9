// These functions decode an instruction through Zydis, and remember nothing.
#pragma once

#include "arch/common/arch.h"

// `head_size` becomes the number of bytes ahead of the displacement and immediates, if those bytes
// decide all of the result but its target. Otherwise it becomes 0.
bool decoder_decode(struct span code, uint64_t address, struct instruction *instruction,
                    uint8_t *head_size);
uint64_t decoder_data_operand(struct span function, uint64_t address, size_t offset);
