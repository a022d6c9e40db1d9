// This header finds the processor that a piece of code is for. That is decided by the ELF file or
// the profile which holds the code, and not by the machine that jitscope runs on.
#pragma once

#include "arch/common/arch.h"

// These two are NULL for a processor that jitscope does not know.
const struct arch *arch_named(struct span name);
const struct arch *arch_of_machine(unsigned elf_machine);
// The processor of every live process.
const struct arch *arch_of_host(void);
