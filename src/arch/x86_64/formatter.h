// This function writes an x86-64 instruction as text, through Zydis.
#pragma once

#include "arch/common/arch.h"

bool x86_format(struct span code, uint64_t address, enum assembly_syntax syntax, const char *target,
                struct buffer *text);
