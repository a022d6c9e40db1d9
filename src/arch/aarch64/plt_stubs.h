// These functions read the stubs through which aarch64's linkers call other modules.
#pragma once

#include "arch/common/arch.h"

enum slot_content a64_slot_content(uint64_t relocation_type);
size_t a64_stub_size(struct span section, size_t offset, uint64_t stated_size);
uint64_t a64_slot_of_stub(struct span stub, uint64_t address);
