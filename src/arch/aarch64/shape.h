// This function reduces an A64 instruction to what two compilations of one function would share.
#pragma once

#include "arch/common/arch.h"

void a64_append_shape(struct span code, struct buffer *shape);
