// A signal handler returns to two instructions in the vdso or the C library. On aarch64 they have
// no unwind data, so they are known by their bytes.
#pragma once

#include "arch/common/arch.h"

const struct frame_rule *a64_signal_rule(struct span code);
