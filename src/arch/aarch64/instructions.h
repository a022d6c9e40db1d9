// These are the operations of `struct arch` that need only the flow of control.
#pragma once

#include "arch/aarch64/decoder.h"

bool a64_decode(struct span code, uint64_t address, struct instruction *instruction);
bool a64_ends_with_call(struct span code);
void a64_guess_targets(struct span code, uint64_t address, address_list *targets);
