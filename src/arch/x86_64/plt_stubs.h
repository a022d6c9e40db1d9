// These functions recognise the stubs that x86-64 linkers put in a procedure linkage table.
#pragma once

#include "arch/common/arch.h"

enum slot_content x86_slot_content(uint64_t relocation_type);
size_t x86_stub_size(struct span section, size_t offset, uint64_t stated_size);
uint64_t x86_slot_of_stub(struct span stub, uint64_t address);
