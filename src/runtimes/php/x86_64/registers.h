// PHP's interpreter keeps its instruction in a register, and saves it only where something may ask.
#pragma once

#include "arch/x86_64/abi.h"

enum { PHP_POSITION_REGISTER = REGISTER_R15 };
