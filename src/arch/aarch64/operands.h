// An address takes A64 several instructions to make. This function puts them together.
#pragma once

#include "arch/common/arch.h"

uint64_t a64_data_operand(struct span function, uint64_t address, size_t offset);
