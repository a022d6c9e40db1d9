// This folder holds all that is particular to x86-64. Generic code reaches it through this table.
#pragma once

#include "arch/common/arch.h"

extern const struct arch x86_64_arch;
