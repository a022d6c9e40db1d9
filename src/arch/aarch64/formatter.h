// This function writes an A64 instruction as text, through Capstone.
#pragma once

#include "arch/common/arch.h"

bool a64_format(struct span code, uint64_t address, enum assembly_syntax syntax, const char *target,
                struct buffer *text);
