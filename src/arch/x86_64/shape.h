// This function is the x86-64 version of append_shape() in arch/common/arch.h.
#pragma once

#include "base/buffer.h"

void x86_append_shape(struct span code, struct buffer *shape);
