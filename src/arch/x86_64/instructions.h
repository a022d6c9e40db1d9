// These functions recognise x86-64 instructions, as `struct arch` describes.
#pragma once

#include "arch/common/arch.h"

bool x86_decode(struct span code, uint64_t address, struct instruction *instruction);
bool x86_ends_with_call(struct span code);
void x86_guess_targets(struct span code, uint64_t address, address_list *targets);
