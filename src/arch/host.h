// This header gives the registers and conventions of the processor that jitscope is built for.
// Sampling, unwinding and libjitscope use them, since those happen where the program runs. What
// works on stored code takes a `struct arch` from arch/table.h instead.
#pragma once

#ifdef __x86_64__
#include "arch/x86_64/abi.h"
#elif defined(__aarch64__)
#include "arch/aarch64/abi.h"
#endif

enum { HAS_LINK_REGISTER = !PUSHED_BY_CALL };
