// This is the description of aarch64 that arch/table.c lists.
#pragma once

#include "arch/common/arch.h"

extern const struct arch aarch64_arch;
